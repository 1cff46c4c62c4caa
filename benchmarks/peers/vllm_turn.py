"""vLLM's offline engine. It cannot graft, so it decodes the samples alone."""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

from benchmarks.contest import Turn
from benchmarks.workload import RANDOM, Workload
from graft.models.hardware import choose_dtype

_WORKER = Path(__file__).with_name("vllm_worker.py")
_MOST_SEQUENCES = 1024
# vLLM shares whole blocks only, and its default on a CPU, 128 tokens, is longer than most prompts.
_CPU_BLOCK = 32
_LARGEST_BLOCK = 128


def add_vllm_arguments(parser: argparse.ArgumentParser) -> None:
    here = sys.executable if find_spec("vllm") else None
    parser.add_argument(
        "--vllm-python", type=_program, default=here, help="the Python of an environment with vLLM; by default this one"
    )
    parser.add_argument(
        "--vllm-args", type=_json_object, default={}, metavar="JSON", help="arguments of vllm.LLM, over the benchmark's"
    )


def _program(name: str) -> str:
    if not shutil.which(name):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return name


def _json_object(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError):
        raise argparse.ArgumentTypeError('give a JSON object, such as {"enforce_eager": true}') from None


def vllm_turn(workload: Workload, python: str, overrides: dict[str, Any]) -> Turn:
    """`python` is an interpreter that has vLLM, and `overrides` are arguments of `vllm.LLM`."""
    engine, decoding = _engine_arguments(workload) | overrides, workload.decoding
    sampling = {
        "temperature": decoding.temperature,
        "top_p": decoding.top_p,
        "ignore_eos": True,  # the workload's end tokens alone end a chain
        "stop_token_ids": sorted(decoding.end_tokens),
        "detokenize": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        job = {
            "engine": _weights(workload, folder) | engine,
            "sampling": sampling,
            "warm_up": _requests(workload.warm_up()),
            "requests": _requests(workload),
        }
        job_file, result_file = Path(folder, "job.json"), Path(folder, "result.json")
        job_file.write_text(json.dumps(job), encoding="utf-8")
        command = [python, _WORKER, job_file, result_file]
        status = subprocess.run(command, env=_environment(workload), stdout=sys.stderr).returncode
        if not result_file.exists():
            raise RuntimeError(f"vLLM ended with status {status}, and its log says why.")
        result = json.loads(result_file.read_text(encoding="utf-8"))
    keys = [(index, arm.name) for index in range(len(workload.prompts)) for arm in workload.arms]
    chains = dict(zip(keys, map(tuple, result["chains"]), strict=True))
    return Turn(chains, result["seconds"], None, engine["max_num_seqs"], {"version": result["version"], **engine})


def _requests(workload: Workload) -> list[tuple[list[int], int]]:
    return [(list(prompt), workload.length(i)) for i, prompt in enumerate(workload.prompts) for _ in workload.arms]


def _dtype(workload: Workload) -> torch.dtype:
    return choose_dtype(workload.dtype, torch.device(workload.device))


def _engine_arguments(workload: Workload) -> dict[str, Any]:
    """vLLM compiles and captures graphs as it does by default, and has every chain in flight at once."""
    longest = max(map(len, workload.prompts)) + workload.decoding.max_new_tokens
    arguments = {
        "dtype": str(_dtype(workload)).removeprefix("torch."),
        "enable_prefix_caching": True,
        "enforce_eager": False,
        "max_model_len": longest,
        "max_num_seqs": min(len(workload.prompts) * len(workload.arms), _MOST_SEQUENCES),
        "generation_config": "vllm",  # or the checkpoint's own sampling settings would leak in
        "skip_tokenizer_init": True,
    }
    if workload.device == "cpu":
        arguments["block_size"] = _CPU_BLOCK
    return arguments


def _weights(workload: Workload, folder: str) -> dict[str, Any]:
    if workload.model not in RANDOM:
        return {"model": workload.model}
    config = workload.config()
    config.architectures = [MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].__name__]
    config.save_pretrained(folder)
    return {"model": folder, "load_format": "dummy"}


def _environment(workload: Workload) -> dict[str, str]:
    """The caller's own variables win, but for the choice of card."""
    settings = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
    device = torch.device(workload.device)
    if device.type == "cpu":
        settings["VLLM_CPU_KVCACHE_SPACE"] = str(_cache_gibibytes(workload))
        settings["VLLM_CPU_NUM_OF_RESERVED_CPU"] = "0"  # it gets every core, as graft does
    settings |= os.environ
    if device.index:
        visible = settings.get("CUDA_VISIBLE_DEVICES")
        settings["CUDA_VISIBLE_DEVICES"] = visible.split(",")[device.index] if visible else str(device.index)
    return settings


def _cache_gibibytes(workload: Workload) -> int:
    """Return enough for every chain at its full length, so that vLLM never preempts one."""
    config = workload.config().get_text_config()
    head_width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    token_bytes = 2 * config.num_hidden_layers * heads * head_width * _dtype(workload).itemsize
    tokens = sum(len(prompt) + length + _LARGEST_BLOCK for prompt, length in _requests(workload))
    return math.ceil(tokens * token_bytes / 2**30)
