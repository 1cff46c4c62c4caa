"""Chains that were generated elsewhere, read from the files that other tools write."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from graft.errors import GraftError
from graft.problems.columns import normal
from graft.rollouts import inspect_logs
from graft.rollouts.facts import step_of_file
from graft.rollouts.layouts import RolloutReader
from graft.rollouts.options import ImportOptions
from graft.rollouts.responses import OTHER_TEXTS, TEXT_COLUMNS, Rollout, RolloutGroup
from graft.tables import read_rows

__all__ = ["ImportOptions", "Rollout", "RolloutGroup", "RolloutReader", "read_groups"]

_SURVEYED = 500  # rows, which are held at once


def read_groups(path: Path, reader: RolloutReader) -> Iterator[RolloutGroup]:
    """Stream `path`. One `reader` serves all the files of an import, since it numbers and checks across them."""
    if inspect_logs.is_log(path):
        rows = inspect_logs.read_samples(path, reader.encoding)
    else:
        rows = read_rows(path, is_header=_is_header, encoding=reader.encoding)
    head = list(islice(rows, _SURVEYED))
    is_verl_dump = path.stem.isdecimal() and any("gts" in row.fields for row in head[:1])  # named by its step alone
    reader.file_step = int(path.stem) if is_verl_dump else step_of_file(path)
    try:
        reader.survey([row.fields for row in head], str(path))
    except GraftError as error:
        raise GraftError(f"{path}: {error}") from None
    for where, fields in chain(head, rows):
        try:
            if group := reader.read(fields):
                yield group._replace(row=fields, where=where)
        except GraftError as error:
            raise GraftError(f"{path}, {where}: {error}") from None
        except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
            raise GraftError(
                f"{path}, {where} looks like the {reader.layout} layout, but a field is missing or of the wrong "
                f"kind ({error!r}). Mend or remove the row."
            ) from error


def _is_header(cells: Iterable[object]) -> bool:
    return any(str(cell).strip().lower() in TEXT_COLUMNS or normal(str(cell)[:80]) in OTHER_TEXTS for cell in cells)
