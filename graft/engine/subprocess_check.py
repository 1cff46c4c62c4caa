"""The Triton kernels' first try, in a child process, since an illegal memory access spoils a CUDA context for good.

The child has the model's shape and random weights. Its verdict is remembered for that device, shape and versions.
"""

import json
import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from graft.engine.base import Decoding, Unsupported
from graft.engine.load_check import check_arms, check_decoding, check_prompts, crowded
from graft.errors import log
from graft.models.hardware import describe, is_out_of_memory
from graft.models.taps import Tap
from graft.records import digest

_SECONDS = 900


def check_in_subprocess(model: Any, taps: tuple[Tap, ...], decoding: Decoding, rows: int) -> None:
    """Raises `Unsupported` if the kernels cannot be built, captured and run."""
    decoding = check_decoding(decoding)
    path = _verdict_file(model, sorted({tap.component for tap in taps}), decoding, rows)
    try:
        fault = json.loads(path.read_text(encoding="utf-8"))["fault"]
    except (OSError, ValueError, KeyError, TypeError):
        fault = _try_in_child(model, taps, decoding, rows)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"fault": fault}), encoding="utf-8")
        except OSError as error:
            log.info("Cannot remember the kernels' verdict: %s", error)
    if fault:
        raise Unsupported(f"their first try failed with {fault} (delete {path} to try again)")


def _verdict_file(model: Any, *settings: Any) -> Path:
    import triton

    shape = {name: value for name, value in model.config.to_dict().items() if name != "_name_or_path"}
    versions = torch.__version__, torch.version.cuda, triton.__version__, transformers.__version__
    source = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.rglob("*.py"))]
    key = digest(describe(model.device), str(model.dtype), repr(shape), repr(settings), versions, source)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "graft", "kernels", f"{key}.json")


def _try_in_child(model: Any, *settings: Any) -> str | None:
    """The child's last words, if it failed for a reason that will hold next time too."""
    buffers = {name: buffer.cpu() for name, buffer in model.named_buffers()}
    dtypes = {name: weight.dtype for name, weight in model.named_parameters(remove_duplicate=False)}
    job = pickle.dumps((type(model), model.config, model.dtype, model.device, dtypes, buffers, settings))
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    child = subprocess.run(
        [sys.executable, "-m", __name__], input=job, capture_output=True, env=environment, timeout=_SECONDS
    )
    if not child.returncode:
        return None
    lines = child.stderr.decode(errors="replace").strip().splitlines() or [f"exit status {child.returncode}"]
    fault = next((line for line in reversed(lines) if "Error" in line.partition(":")[0]), lines[-1])[:300]
    if child.returncode in (-2, -9, -15) or is_out_of_memory(RuntimeError(fault)):  # stopped, or short of memory
        raise Unsupported(f"their first try was cut short by {fault}")
    return fault


def _stand_in(kind: Any, config: Any, dtype: torch.dtype, device: torch.device, dtypes: Any, buffers: Any) -> Any:
    """Weights of one shape share a tensor, so that it needs the memory of about one block."""
    with torch.device("meta"):
        model = kind._from_config(config, dtype=dtype)
    shared: dict[Any, nn.Parameter] = {}
    for name, weight in list(model.named_parameters(remove_duplicate=False)):
        key = weight.shape, dtypes.get(name, dtype)
        if key not in shared:
            shared[key] = nn.Parameter(torch.randn(key[0], dtype=key[1], device=device).mul_(0.02), requires_grad=False)
        parent, _, leaf = name.rpartition(".")
        setattr(model.get_submodule(parent), leaf, shared[key])
    for name, buffer in buffers.items():
        parent, _, leaf = name.rpartition(".")
        setattr(model.get_submodule(parent), leaf, buffer.to(device))
    return model.eval()


def _child() -> None:
    from graft.engine.bursts import BurstEngine, triton_runner

    *shape, (taps, decoding, rows) = pickle.load(sys.stdin.buffer)  # from the parent, and never from a file
    model = _stand_in(*shape)
    make = partial(BurstEngine, triton_runner(model, taps, rows), bos={})
    for size in (rows, 1):
        crowded(make, decoding, check_prompts(model), check_arms(taps), size)
    if model.device.type == "cuda":
        torch.cuda.synchronize(model.device)


if __name__ == "__main__":
    _child()
