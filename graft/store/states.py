"""Prompts' last-token states in a run folder. They are written as they come, and read one block at a time."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from graft.errors import log
from graft.records import digest
from graft.util.atomic import replacing

States = NDArray[np.float32]
_ROWS_A_FILE = 128  # which is also the most that an interrupted call loses


class StateStore:
    """Each file holds one tensor [blocks, prompts, width], and its prompts' keys in its header."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._places: dict[str, tuple[Path, int]] = {}  # each key's file and row
        for path in sorted(folder.glob("*.safetensors")):
            try:
                with safe_open(path, "np") as file:
                    keys = json.loads((file.metadata() or {})["keys"])
                    if len(keys) != file.get_slice("states").get_shape()[1]:
                        raise ValueError("it has another number of rows")
                self._note(path, keys)
            except (OSError, SafetensorError, LookupError, TypeError, ValueError):
                log.warning("Ignoring the damaged %s.", path)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def add(self, rows: Iterable[tuple[str, States]]) -> None:
        """Stores each key's states [blocks, width]."""
        rows = iter(rows)
        while batch := dict(islice(rows, _ROWS_A_FILE)):
            keys = list(batch)
            path = self.folder / f"{digest(keys)}.safetensors"
            with replacing(path, follow_link=False) as scratch:
                scratch.write_bytes(save({"states": np.stack(list(batch.values()), 1)}, {"keys": json.dumps(keys)}))
            self._note(path, keys)

    def block(self, block: int, keys: Sequence[str]) -> States:
        """Gives that block's states [keys, width]."""
        places = [self._places[key] for key in keys]
        parts = {}
        for path in {path for path, _ in places}:
            with safe_open(path, "np") as file:
                parts[path] = file.get_slice("states")[block : block + 1][0]
        return np.stack([parts[path][row] for path, row in places])

    def _note(self, path: Path, keys: Sequence[str]) -> None:
        self._places |= {key: (path, row) for row, key in enumerate(keys)}
