"""The files that `--vectors` names: Python that registers vectors, or tensors, of which FILE:ROW takes one row."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from graft.errors import GraftError, log
from graft.util.plugins import read_source, run_source
from graft.vectors.definitions import lookup, vector
from graft.vectors.formats import OPENERS, SAE_WEIGHTS, TensorFile, as_float32, is_array
from graft.vectors.saved import SavedVector as SavedVector
from graft.vectors.saved import check_shape, holds_vector, rows_of, saved_vector

_DECODER = "W_dec"  # an SAE's, of shape [features, width]


def load_vectors(sources: Iterable[str]) -> None:
    """Register the vectors of each FILE or FILE:ROW."""
    homes: dict[str, Path] = {}
    for source in sources:
        path, row = _locate(source)
        if path.suffix.lower() == ".py" and row is None:
            run_source(source, read_source(source))
            continue
        for name, saved in _read(path, row).items():
            if not homes.setdefault(name, path).samefile(path):
                raise GraftError(
                    f"Both {homes[name]} and {path} hold a vector named {name!r}. Save one under another name."
                )
            try:
                vector(name)(saved)
            except GraftError as error:
                raise GraftError(f"In {path}: {str(error).partition(': @vector')[0].rstrip('.')}.") from None


def check_width(name: str, width: int) -> None:
    if isinstance(saved := lookup(name), SavedVector) and saved.width != width:
        raise GraftError(
            f"Vector {name!r} has a width of {saved.width}, and the states that it would edit have {width}. "
            "Use a vector that was made for this model and component."
        )


def check_block(name: str, block: int) -> None:
    if isinstance(saved := lookup(name), SavedVector) and not saved.has(block):
        blocks = list(saved.row_blocks)
        is_range = len(blocks) > 2 and blocks[-1] - blocks[0] == len(blocks) - 1
        listed = f"{blocks[0]}..{blocks[-1]}" if is_range else ",".join(map(str, blocks))
        raise GraftError(f"Vector {name!r} has nothing for block {block}. Choose --layer from its blocks: {listed}.")


def check_depth(name: str, depth: int) -> None:
    """Refuse rows that cannot be this model's blocks, such as `hidden_states`, which starts with the embeddings."""
    saved = lookup(name)
    if not isinstance(saved, SavedVector) or saved.values.ndim == 1:
        return
    if saved.blocks is None and len(saved.values) != depth:
        hint = " If row 0 is the embeddings', save the others." if len(saved.values) == depth + 1 else ""
        raise GraftError(
            f"Vector {name!r} has shape {tuple(saved.values.shape)}, which is not one row for each of the model's "
            f"{depth} blocks.{hint} To take one row, write FILE:ROW."
        )
    if saved.blocks and saved.blocks[-1] >= depth:
        raise GraftError(
            f"Vector {name!r} has a row for block {saved.blocks[-1]}, and the model's blocks are 0 to {depth - 1}. "
            "Use a vector that was made for this model, with blocks counted from 0."
        )


def _locate(source: str) -> tuple[Path, int | None]:
    """Split FILE:ROW. A path that exists is taken whole, whatever colons it holds."""
    text = os.path.expanduser(source)  # noqa: PTH111 (pathlib's raises for an unknown user)
    file, _, row = text.rpartition(":")
    if os.path.exists(text):  # noqa: PTH110 (pathlib's raises for a name that is too long)
        path, number = Path(text), None
    elif not os.path.exists(file):  # noqa: PTH110
        raise GraftError(f"No such file: {source}. Check --vectors.")
    elif re.fullmatch(r"[0-9]{1,18}", row):
        path, number = Path(file), int(row)
    else:
        raise GraftError(f"{row!r} is not a row of {file}. Write FILE:ROW, with one number from 0, once for each row.")
    if path.is_dir():
        if not (path / SAE_WEIGHTS).is_file():
            raise GraftError(f"{path} is a folder with no {SAE_WEIGHTS}. Give --vectors a file, or one SAE's folder.")
        path /= SAE_WEIGHTS
    return path, number


def _read(path: Path, row: int | None) -> dict[str, SavedVector]:
    kind = path.suffix.lower()
    if kind not in OPENERS:
        raise GraftError(
            f"Cannot take tensors from {path}: graft reads them from {', '.join(OPENERS)} files, and never loads "
            "pickled code. A function goes in a .py file, with no row."
        )
    try:
        with OPENERS[kind](path) as file:
            return _whole(path, file) if row is None else {f"feature-{row}": _row(file, row)}
    except GraftError as error:
        raise GraftError(f"Cannot take vectors from {path}. {error}") from None
    except Exception as error:  # each library has many errors for a damaged file
        raise GraftError(f"{path} is not a {kind[1:]} file of numbers ({error}). Save it again.") from error


def _whole(path: Path, file: TensorFile) -> dict[str, SavedVector]:
    """A dict's keys name its vectors, unless they are blocks. Anything else is one vector, named after the file."""
    if holds_vector(file.content):
        contents = {_name_after(path): file.content}
    elif isinstance(file.content, Mapping):
        contents = {key: value for key, value in file.content.items() if holds_vector(value)}
    else:
        contents = {}
    if not contents:
        raise GraftError("It holds no tensors. Save one vector, or each under its name.")
    if _DECODER in contents:
        raise GraftError("It is an SAE. Choose a feature with FILE:ROW, counted from 0.")
    for content in contents.values():  # shapes first, so that a file of weights is refused without being read
        check_shape(content)
    return {name: saved_vector(content, file.metadata) for name, content in contents.items()}


def _name_after(path: Path) -> str:
    name = re.sub(r"[^\w-]+", "-", path.stem).strip("-")
    if not re.match("[A-Za-z]", name):
        name = f"vector-{name}".rstrip("-")
    if name != path.stem:
        log.warning("The vector in %s is named %s.", path, name)
    return name


def _row(file: TensorFile, row: int) -> SavedVector:
    matrix = _matrix(file.content)
    rows = rows_of(matrix.shape) or 0
    if row >= rows:
        raise GraftError(f"It has no feature {row}: its rows are 0 to {rows - 1}.")
    hook = file.metadata.get("hook_name", "")
    if re.search(r"attn\.hook_[qkvz]$", hook):  # it may well have the stream's width
        raise GraftError(f"Its features lie in {hook}, across all heads, which is no state that graft edits.")
    index = tuple(0 if size == 1 else row for size in matrix.shape[:-1])
    return SavedVector(as_float32(matrix[index]), file.metadata)


def _matrix(content: Any) -> Any:
    """Return an SAE's decoder, or else the file's only matrix."""
    if isinstance(content, Mapping):
        arrays = [content[_DECODER]] if _DECODER in content else list(content.values())
    else:
        arrays = [content]
    matrices = [array for array in arrays if is_array(array) and len(array.shape) > 1 and rows_of(array.shape)]
    if len(matrices) != 1:
        raise GraftError(
            f"FILE:ROW needs one matrix of shape [rows, width], or an SAE's {_DECODER}, and it holds "
            f"{len(matrices)} matrices. Leave out the row, or save the matrix alone."
        )
    return matrices[0]
