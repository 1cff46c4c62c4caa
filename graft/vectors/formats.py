"""Opens each kind of tensor file with that format's own library. None of them runs code from the file."""

import json
import pickle
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor

from graft.errors import GraftError

SAE_WEIGHTS = "sae_weights.safetensors"  # SAELens saves this and cfg.json in one folder


class TensorFile(NamedTuple):
    """An open file. Its arrays are read only as far as they are indexed, where the format allows that."""

    content: Any  # an array, or a list or dict that holds arrays
    metadata: Mapping[str, str] = {}


class _SafetensorsArray:
    def __init__(self, lazy: Any) -> None:
        self.lazy = lazy
        self.shape = tuple(lazy.get_shape())

    def __getitem__(self, index: Any) -> Any:
        return self.lazy[index]


def is_array(value: Any) -> bool:
    """Whether `value` has at least one dimension. A single number beside the vectors is a note, such as their block."""
    return isinstance(value, Tensor | np.ndarray | _SafetensorsArray) and len(value.shape) > 0


def as_float32(values: Tensor | np.ndarray) -> Tensor:
    """Return a copy on the CPU, which outlives its file."""
    if isinstance(values, np.ndarray):
        return torch.from_numpy(np.array(values).astype(np.float32, casting="same_kind"))
    if values.is_complex():
        raise GraftError("A vector cannot hold complex numbers. Save real ones.")
    return values.detach().to("cpu", torch.float32, copy=True)


@contextmanager
def _safetensors(path: Path) -> Iterator[TensorFile]:
    with safe_open(path, "pt") as file:
        arrays = {key: _SafetensorsArray(file.get_slice(key)) for key in file.keys()}  # noqa: SIM118 (no dict)
        yield TensorFile(arrays, {**(file.metadata() or {}), **_sae_hook(path)})


def _sae_hook(path: Path) -> dict[str, str]:
    """Return the TransformerLens hook that an SAELens decoder writes to and its block, if its cfg.json says."""
    file = path.with_name("cfg.json")
    if path.name != SAE_WEIGHTS or not file.exists():
        return {}
    config = json.loads(file.read_bytes())
    config |= config.get("metadata") or {}  # where SAELens 6 keeps it
    hook = config.get("hook_name_out") or config.get("hook_name") or config.get("hook_point")
    if not (match := re.fullmatch(r"blocks\.(\d+)\.(.+)", str(hook))):
        return {}
    is_input = match[2] in ("hook_resid_pre", "hook_in")  # which is the output of the block before
    return {"hook_name": match[0], "graft.layer": str(max(int(match[1]) - is_input, 0))}


@contextmanager
def _npy(path: Path) -> Iterator[TensorFile]:
    yield TensorFile(np.lib.format.open_memmap(path, mode="r"))


@contextmanager
def _npz(path: Path) -> Iterator[TensorFile]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        yield TensorFile(arrays)


@contextmanager
def _torch(path: Path) -> Iterator[TensorFile]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:  # its message advises turning the check off
        raise GraftError(
            "It is damaged, or holds objects other than tensors, and graft never loads pickled code. "
            "Save a tensor, or a plain dict of tensors, with torch.save."
        ) from None
    yield TensorFile(content)


@contextmanager
def _gguf(path: Path) -> Iterator[TensorFile]:
    """repeng and llama.cpp both add `direction.N` to the output of block N, counted from 0."""
    try:
        from gguf import GGUFReader
    except ImportError:
        raise GraftError("A GGUF file needs the gguf extra: pip install 'activation-graft[gguf]'.") from None
    by_block = {}
    for tensor in GGUFReader(path).tensors:
        if not (match := re.fullmatch(r"direction\.(-?\d+)", tensor.name)):
            raise GraftError(f"It is no control vector: it holds {tensor.name!r}, and not only direction.N.")
        if tensor.data.dtype.kind != "f":
            raise GraftError(f"{tensor.name} is stored as {tensor.tensor_type.name}. Export it in float32.")
        by_block[int(match[1])] = tensor.data
    yield TensorFile(by_block)


OPENERS: Mapping[str, Callable[[Path], AbstractContextManager[TensorFile]]] = {
    ".safetensors": _safetensors,
    ".gguf": _gguf,
    ".npy": _npy,
    ".npz": _npz,
    ".pt": _torch,
    ".pth": _torch,
}
