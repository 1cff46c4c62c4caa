"""The files that `--vectors` names: Python that registers vectors, or safetensors in which each tensor is one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from graft.errors import GraftError
from graft.util.plugins import read_source, run_source
from graft.vectors.definitions import Site, lookup, vector

_OTHER_FORMATS = (".pt", ".pth", ".pkl", ".pickle", ".bin", ".ckpt", ".joblib", ".npy", ".npz", ".gguf")


@dataclass(frozen=True, eq=False)
class SavedVector:
    values: Tensor
    metadata: Mapping[str, str] = field(default_factory=dict)  # of the safetensors file that it came from

    def __call__(self, site: Site, rng: torch.Generator) -> Tensor:
        return self.values


def load_vectors(paths: Iterable[str]) -> None:
    sources: dict[str, Path] = {}
    for name in paths:
        path = Path(name).expanduser()
        if path.suffix.lower() in _OTHER_FORMATS:
            raise GraftError(
                f"Cannot take vectors from {name}: graft reads only .safetensors and .py files, and never unpickles. "
                "Save them with safetensors.torch.save_file({'NAME': tensor}, 'vectors.safetensors')."
            )
        if path.suffix.lower() != ".safetensors":
            run_source(name, read_source(name))
            continue
        tensors, metadata = _tensors(path)
        for key, values in tensors.items():
            if not sources.setdefault(key, path).samefile(path):
                raise GraftError(f"Both {sources[key]} and {path} hold a vector named {key!r}. Rename one.")
            try:
                vector(key)(SavedVector(values, metadata))
            except GraftError as error:
                raise GraftError(f"In {path}: {str(error).partition(': @vector')[0].rstrip('.')}.") from None


def check_width(name: str, width: int) -> None:
    if isinstance(saved := lookup(name), SavedVector) and len(saved.values) != width:
        raise GraftError(
            f"Vector {name!r} has a width of {len(saved.values)}, and the model's states have {width}. "
            "Use a vector that was made for this model."
        )


def _tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Shapes first, so that a file of weights is refused without being read.
            shapes = {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
            for key, shape in shapes.items():
                if not shape or any(size != 1 for size in shape[:-1]):
                    raise GraftError(f"{key!r} in {path} has shape {tuple(shape)}. Save one vector under each name.")
            tensors = {key: file.get_tensor(key).reshape(-1).to(torch.float32, copy=True) for key in shapes}
    except FileNotFoundError:
        raise GraftError(f"No such file: {path}. Check --vectors.") from None
    except (OSError, SafetensorError) as error:
        raise GraftError(f"{path} is not a safetensors file ({error}). Save it again.") from error
    if not tensors:
        raise GraftError(f"{path} holds no tensors. Save each vector under its name.")
    if broken := [key for key, values in tensors.items() if not values.isfinite().all()]:
        raise GraftError(f"Vector {broken[0]!r} in {path} holds NaN or infinity. Keep it finite.")
    return tensors, metadata
