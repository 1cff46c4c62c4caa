"""Chains that were generated elsewhere, read from the files that other tools write."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from graft.errors import GraftError
from graft.rollouts import inspect_logs
from graft.rollouts.layouts import TEXT_COLUMNS, Group, Rollout, RolloutReader
from graft.tables import read_rows

__all__ = ["Group", "Rollout", "RolloutReader", "read_groups"]


def read_groups(path: Path, reader: RolloutReader) -> Iterator[Group]:
    """Stream `path`. One `reader` serves all the files of an import, since it numbers and checks across them."""
    if inspect_logs.is_log(path):
        rows = inspect_logs.read_samples(path, reader.encoding)
    else:
        rows = read_rows(path, is_header=_is_header, encoding=reader.encoding)
    for where, fields in rows:
        try:
            if group := reader.read(fields):
                yield group
        except GraftError as error:
            raise GraftError(f"{path}, {where}: {error}") from None
        except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
            raise GraftError(
                f"{path}, {where} looks like the {reader.layout} layout, but a field is missing or of the wrong "
                f"kind ({error!r}). Mend or remove the row."
            ) from error


def _is_header(cells: Iterable[object]) -> bool:
    return any(str(cell).strip().lower() in TEXT_COLUMNS for cell in cells)
