"""`graft grade`: a file of responses, or a whole run again."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from graft.errors import GraftError, log
from graft.grading.grader import awaited
from graft.grading.rules import Rules
from graft.pipeline.regrade import regrade
from graft.problems.golds import gold_of
from graft.records import Problem
from graft.rollouts.faults import detokenised
from graft.rollouts.fields import content_of, decoded, stop_of
from graft.runs.noise import FOLDER as REPEATS
from graft.store.folder import Folder
from graft.store.ledger import Ledger
from graft.store.probes import FOLDER as PROBES
from graft.tables import read_rows


def regrade_run(path: Path, strict: bool | None, checker: str | None = None) -> None:
    """Grade every chain afresh. `strict` and `checker`, if given, become the run's."""
    folder = Folder(path)
    stored = folder.read_header()
    rules = Rules.given(stored.rules.strict if strict is None else strict, checker, stored.checker)
    problems = folder.read_problems()
    for part in filter(Path.exists, (path, path / PROBES, path / REPEATS)):
        ledger = Ledger(part, problems, rules, stored.settings["max_new_tokens"])
        with ledger.writing():
            regrade(ledger, problems, everything=True)
    with folder.locked():
        header = folder.read_header()
        header.settings["strict"], header.checker = rules.strict, rules.stored_checker
        folder.write_header(header)


def grade_file(
    path: Path, strict: bool = False, checker: str | None = None, encoding: str | None = None
) -> Iterator[dict[str, Any]]:
    """Every row is checked before the first result is given."""
    rules, pending, undecoded = Rules.given(strict, checker), [], 0
    rows = read_rows(path, is_header=lambda cells: "response" in _lowered(cells), encoding=encoding)
    for index, (where, fields) in enumerate(rows):
        row = dict(zip(_lowered(fields), fields.values(), strict=True))
        try:
            if absent := [name for name in ("gold", "response")[bool(rules.checker) :] if row.get(name) is None]:
                raise GraftError(f"there is no {absent[0]}. Each row needs a gold and a response.")
            options = decoded(row.get("options")) or None
            if not isinstance(options, list | None):
                raise GraftError("options must be a list.")
            gold, stop = gold_of(row.get("gold"), options) or "", stop_of(row.get("stop"))
            text = detokenised(logged := content_of(row["response"]))
            undecoded += text != logged
            begun = rules.begin(
                Problem(
                    str(row.get("id", index)),
                    str(row.get("question", "")),
                    gold,
                    tuple(options) if options else None,
                    columns=fields,
                ),
                text,
                stop,
            )
        except GraftError as error:
            raise GraftError(f"{path}, {where}: {error}") from None
        pending.append((row.get("id", index), begun))
    if not pending:
        raise GraftError(f"{path} holds no rows. Write one a line, with id, gold and response.")
    if undecoded:
        log.warning("Decoded %d responses that held a tokenizer's marks, such as Ġ, Ċ or ▁.", undecoded)
    for name, begun in pending:
        grade = awaited(begun)
        found = {"answer": grade.answer, "correct": grade.correct}
        yield {"id": name, **found, "outcome": grade.outcome, "answer_source": grade.source} | (
            {"error": grade.error} if grade.error else {}
        )
    if unknown := sum(awaited(begun).correct is None for _, begun in pending):
        log.warning("The grader timed out or failed on %d rows; their `correct` is null.", unknown)


def _lowered(names: Iterable[Any]) -> list[str]:
    return [str(name).strip().lower() for name in names]
