"""Chains that were generated elsewhere, read from the files that other tools write."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from graft.errors import GraftError, log
from graft.problems.columns import GOLD_NAMES, IDS, QUESTIONS, normal
from graft.rollouts import inspect_logs
from graft.rollouts.facts import step_of_file
from graft.rollouts.layouts import RolloutReader
from graft.rollouts.options import ImportOptions
from graft.rollouts.responses import OTHER_TEXTS, TEXT_COLUMNS, Rollout, RolloutGroup
from graft.tables import read_rows

__all__ = ["ImportOptions", "Rollout", "RolloutGroup", "RolloutReader", "read_groups"]

_SURVEYED = 500  # rows, which are held at once
_REWARDS = {"reward", "rewards", "score", "scores", "correct"}
_BESIDE_A_REPLY = {*QUESTIONS, *GOLD_NAMES, *IDS, "exampleid", "customid", "reward"} - {"task"}


def read_groups(path: Path, reader: RolloutReader) -> Iterator[RolloutGroup]:
    """Stream `path`. One `reader` serves all the files of an import, since it numbers and checks across them."""
    if path.suffix in (".pt", ".pkl"):
        raise GraftError(f"{path} is a pickle, which graft does not open. Write its samples as JSONL, one a line.")
    if inspect_logs.is_log(path):
        rows = inspect_logs.read_samples(path, reader.encoding)
    else:
        rows = read_rows(path, is_header=partial(_is_header, reader.options), encoding=reader.encoding)
    head = list(islice(rows, _SURVEYED))
    is_verl_dump = path.stem.isdecimal() and any("gts" in row.fields for row in head[:1])  # named by its step alone
    reader.file_step = int(path.stem) if is_verl_dump else step_of_file(path)
    try:
        reader.survey([row.fields for row in head], str(path))
    except GraftError as error:
        raise GraftError(f"{path}: {error}") from None
    before = reader.passed_over.copy()
    posed = goldless = 0
    for where, fields in chain(head, rows):
        try:
            if group := reader.read(fields, where):
                posed += group.problem is not None
                goldless += group.problem is None
                yield group
        except GraftError as error:
            raise GraftError(f"{path}, {where}: {error}") from None
        except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
            raise GraftError(
                f"{path}, {where} looks like the {reader.layout} layout, but a field is missing or of the wrong "
                f"kind ({error!r}). Mend or remove the row."
            ) from error
    _check_rows(path, reader, posed, goldless, reader.passed_over - before)


def _check_rows(path: Path, reader: RolloutReader, posed: int, goldless: int, passed_over: Counter[str]) -> None:
    """Refuses a file in which no row has a problem, and warns of the rows that `--data` lacks."""
    if goldless and not posed:
        raise GraftError(
            f"{path}: no row has a gold answer. Name its column with --gold-column, give the problems with --data, "
            "or take the log's own rewards with --grades source."
        )
    if passed_over["unmatched"] or passed_over["ambiguous"]:
        counts = f"{passed_over['unmatched']:,} match no problem, and {passed_over['ambiguous']:,} are in doubt"
        lost = f"Of the rows of {path} that were looked up in {reader.options.data}, {counts}."
        if not posed:
            raise GraftError(f"{lost} Give the file that the prompts came from, or join by id with --id-column.")
        log.warning("%s They are left out.", lost)


def _is_header(options: ImportOptions, cells: Iterable[object]) -> bool:
    """Whether these are a row's columns. An object with only a list of `outputs` wraps the rows."""
    names = {normal(str(cell)[:80]) for cell in cells}
    replies = {*TEXT_COLUMNS, *OTHER_TEXTS, *(_REWARDS if options.has_source_grades else ())}
    for path in filter(None, (options.response_column, options.reward_column)):
        replies |= {normal(path), normal(path.partition(".")[0])}
    return len(names) > 1 and bool(names & replies) and bool(names & _BESIDE_A_REPLY)
