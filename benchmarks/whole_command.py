"""A whole `graft run` against a whole script that decodes as many chains with batched `generate`.

python -m benchmarks.whole_command

The model is a small Qwen3.5 with random weights, so start-up counts for much. Each side is a process of its own.
graft also grades, stores and reports its chains, and the script only decodes them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_SAMPLES, _GRAFTS = 6, 7


def save_model(folder: Path, width: int) -> None:
    """Its tokens are bytes, and none ends a chain, so both sides decode every chain to the cap."""
    import torch
    from tokenizers import Tokenizer, decoders, pre_tokenizers
    from tokenizers.models import BPE
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(BPE({token: number for number, token in enumerate(["<s>", *alphabet])}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", pad_token="<s>")
    tokenizer.chat_template = "{{ bos_token }}{% for message in messages %}{{ message.content }}{% endfor %}"
    tokenizer.save_pretrained(folder)
    config = AutoConfig.for_model(
        "qwen3_5_text",
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=width // 4,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        linear_key_head_dim=width // 4,
        linear_value_head_dim=width // 4,
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)


def generate(folder: Path, problems: int, cap: int) -> None:
    """Decode each arm of all the problems as one batch, and the samples together, with a hook for a graft."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    chats = [[{"role": "user", "content": question(number)}] for number in range(problems)]

    def decode(repeats: int, **sampling: object) -> None:
        batch = tokenizer.apply_chat_template(chats * repeats, padding=True, return_tensors="pt")
        model.generate(**batch, max_new_tokens=cap, **sampling)

    def graft(_: object, __: object, states: torch.Tensor) -> None:
        if states.shape[1] > 1:  # the prompt; greedy's rows come first
            scales = torch.arange(_GRAFTS).repeat_interleave(problems)[:, None]
            states[problems:, -1] = states[problems:].mean(1) * scales

    decode(_SAMPLES, do_sample=True, temperature=0.7, top_p=0.9, top_k=0)
    model.model.layers[2].register_forward_hook(graft)
    decode(1 + _GRAFTS, do_sample=False)


def question(number: int) -> str:
    return f"A shelf holds {number + 11} boxes, and each box holds {number + 113} pens. How many pens are on the shelf?"


def timed(*arguments: object) -> tuple[float, float]:
    """The seconds and the CPU seconds of one Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--problems", type=int, default=24)
    parser.add_argument("--cap", type=int, default=128)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--model", type=Path, help="a folder in which to keep the model for later runs")
    parser.add_argument("--generate", action="store_true", help="be the script")
    args, graft_flags = parser.parse_known_args()
    if args.generate:
        generate(args.model, args.problems, args.cap)
        return
    with tempfile.TemporaryDirectory() as scratch:
        model, data = args.model or Path(scratch, "model"), Path(scratch, "problems.csv")
        if not model.exists():
            save_model(model, args.width)
        rows = [f'"{question(number)}",{(number + 11) * (number + 113)}' for number in range(args.problems)]
        data.write_text("\n".join(["question,answer", *rows]))
        run = [
            "graft",
            "run",
            "--model",
            model,
            "--data",
            data,
            "--out",
            Path(scratch, "run"),
            "--prompt",
            "{question}",
        ]
        same_chains = ["--max-new-tokens", args.cap, "--no-end-loops", "--controls", "none", "--probes", 0]
        ours = timed(*run, *same_chains, *graft_flags)
        sizes = ["--problems", args.problems, "--cap", args.cap]
        theirs = timed("benchmarks.whole_command", "--generate", "--model", model, *sizes)
    for name, (seconds, cpu_seconds) in (("graft run", ours), ("generate", theirs)):
        print(f"{name}: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU")
    print(f"graft is {theirs[0] / ours[0]:.2f} times as fast.")


if __name__ == "__main__":
    main()
