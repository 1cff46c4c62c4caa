"""vLLM's side of its turn. It imports nothing of graft's, since it may run in an environment of its own.

python vllm_worker.py JOB.json RESULT.json
"""

import json
import sys
import time
from pathlib import Path
from typing import Any


def main(job: dict[str, Any]) -> dict[str, Any]:
    import vllm

    llm = vllm.LLM(**job["engine"])

    def decode(requests: list[tuple[list[int], int]]) -> list[list[int]]:
        prompts = [{"prompt_token_ids": prompt} for prompt, _ in requests]
        settings = [vllm.SamplingParams(max_tokens=length, **job["sampling"]) for _, length in requests]
        return [list(done.outputs[0].token_ids) for done in llm.generate(prompts, settings, use_tqdm=False)]

    decode(job["warm_up"])
    start = time.perf_counter()
    chains = decode(job["requests"])
    return {"chains": chains, "seconds": time.perf_counter() - start, "version": vllm.__version__}


if __name__ == "__main__":
    job_file, result_file = map(Path, sys.argv[1:])
    result = main(json.loads(job_file.read_text(encoding="utf-8")))
    result_file.write_text(json.dumps(result), encoding="utf-8")
