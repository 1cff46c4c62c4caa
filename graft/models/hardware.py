"""Choosing a device and dtype, measuring free memory, and moving data there."""

from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from graft.errors import GraftError


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise GraftError(f"Device {name!r} is not available here. Use --device auto, or cpu.") from error
    return device


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    if name != "auto":
        dtype: torch.dtype = getattr(torch, name)
        return dtype
    if device.type == "cuda":
        old_card = torch.cuda.is_available() and not torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.float32 if old_card else torch.bfloat16
    # On most CPUs bfloat16 is many times slower, and float16 overflows on some grafted states.
    return torch.bfloat16 if device.type == "mps" else torch.float32


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return max(min([psutil.virtual_memory().available, *_cgroup_room()]), 0)


def _cgroup_room(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> list[int]:
    """What is left under each limit of a container or a Slurm job, which may be far less than the host reports."""
    room = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for level in (Path(group), *Path(group).parents):
            folder = root / controller / str(level).lstrip("/")
            try:
                room.append(int((folder / name).read_text()) - _cgroup_use(folder))
            except (OSError, ValueError):
                continue
    return room


def _cgroup_use(folder: Path) -> int:
    """What all of a group's processes hold, less cached files, which the kernel drops when it must."""
    file = folder / "memory.stat"
    counts = dict(line.split() for line in file.read_text().splitlines()) if file.exists() else {}
    names = ("total_rss", "total_shmem") if "total_rss" in counts else ("anon", "shmem")
    own: int = psutil.Process().memory_info().rss
    return max(sum(int(counts.get(name, 0)) for name in names), own)


def is_out_of_memory(error: BaseException) -> bool:
    words = ("out of memory", "can't allocate memory", "bad_alloc")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(w in str(error) for w in words)


def upload(data: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """To the device, without waiting for the work that is queued there."""
    tensor = torch.as_tensor(data)
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
