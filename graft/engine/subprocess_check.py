"""The Triton kernels' first try, in a child process, since an illegal memory access spoils a CUDA context for good.

The child has the model's shape and random weights. A pass, or a fault of the kernels' own, is remembered for that
device, shape and versions. Nothing else is, since the machine may be in another state next time.
"""

import json
import os
import pickle
import re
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
_NO_ROOM = re.compile(r"busy or unavailable|DevicesUnavailable|ALLOC_FAILED")
_NO_COMPILER = re.compile(r"Failed to find C compiler|Python\.h")
_KERNEL_FAULT = re.compile(
    r"illegal memory access|illegal instruction|misaligned address|device-side assert"
    r"|CompilationError|OutOfResources|stream is capturing|during (CUDA graph )?capture|\bUnsupported:"
)


class _NoRoom(Exception):
    """The card would not take a second process, which says nothing about the kernels."""


def check_in_subprocess(model: Any, taps: tuple[Tap, ...], decoding: Decoding, rows: int) -> None:
    """Raises `Unsupported` if the kernels cannot be built, captured and run."""
    decoding = check_decoding(decoding)
    path = _verdict_file(model, sorted({tap.component for tap in taps}), decoding, rows)
    try:
        fault = json.loads(path.read_text(encoding="utf-8"))["fault"]
    except (OSError, ValueError, KeyError, TypeError):
        try:
            fault = _try_in_child(model, taps, decoding, rows)
        except _NoRoom as error:
            # In exclusive-process mode it never will. The check at load still tries the kernels.
            log.info("The kernels' first try is in this process, since a second one got %s.", error)
            return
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
    stderr = child.stderr.decode(errors="replace")
    lines = stderr.strip().splitlines() or [f"exit status {child.returncode}"]
    raised = [line for line in lines if re.match(r"[\w.]*(Error|OutOfResources|Unsupported):", line)]
    fault = (raised or lines)[-1][:300]
    # One error leads to others: running out of memory, say, also fails the capture that was under way.
    if _NO_COMPILER.search(stderr):
        raise Unsupported("Triton needs a C compiler, such as gcc, and Python's headers. Install them, or set CC")
    if any(_NO_ROOM.search(line) or is_out_of_memory(RuntimeError(line)) for line in raised):
        raise _NoRoom(fault)
    if not any(map(_KERNEL_FAULT.search, raised)):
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
    from graft.engine.attention_check import check_attention
    from graft.engine.bursts import BurstEngine, triton_runner

    *shape, (taps, decoding, rows) = pickle.load(sys.stdin.buffer)  # from the parent, and never from a file
    model = _stand_in(*shape)
    runner = triton_runner(model, taps, rows)
    make = partial(BurstEngine, runner, bos={})
    for size in (rows, 1):
        crowded(make, decoding, check_prompts(model), check_arms(taps), size)
    check_attention(runner, rows)
    if model.device.type == "cuda":
        torch.cuda.synchronize(model.device)


if __name__ == "__main__":
    _child()
