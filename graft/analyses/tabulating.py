"""A ledger as the table that the statistics read."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from graft.analyses.table import NONE, Table
from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.needs import Group
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.grading import by_value
from graft.records import AnswerSource, Grade, Outcome, Stop
from graft.store.ledger import Entry, Ledger


def _in_order(names: Iterable[str]) -> list[Arm]:
    """Arms in an order that does not depend on when their chains finished."""
    return sorted(map(parse_arm, names), key=lambda arm: arm.sort_key)


def _stop(entry: Entry, cap: int | None) -> Stop | None:
    """Of an imported chain that does not say."""
    return "length" if cap and entry.length == cap else None


def _measures(design: Design, recorded: Sequence[Arm], imported: bool) -> set[Arm]:
    """Finds the arms that are no tries, with the samples that a greater depth left. An import's own are tries."""
    later = [] if imported else [arm for arm in recorded if isinstance(arm, SampleArm) and arm.index >= 2 * design.k]
    grafted = filter(design.is_graft_measure, recorded)
    return {*design.measures, *later, *grafted} - {*design.arms, *design.needed[Group.TWIN]}


def tabulate(ledger: Ledger, design: Design, imported: bool = False) -> Table:
    recorded = _in_order({name for entries in ledger.entries.values() for name in entries})
    every = dict.fromkeys([*design.every_arm, *recorded])
    table = Table.blank(len(ledger.problems), list(every), _measures(design, recorded, imported))
    columns = {arm.name: column for column, arm in enumerate(table.arms)}
    numbers: dict[str, int] = {}

    @cache
    def number(answer: str) -> int:
        return numbers.setdefault(by_value(answer), len(numbers))

    # numpy is slow a cell at a time, so the cells are gathered first.
    kinds: dict[tuple[Outcome | None, AnswerSource | None, Stop | None, bool, bool], int] = {}
    cells = array("i")
    for row, (key, problem) in enumerate(ledger.problems.items()):
        table.gold[row] = NONE if ledger.rules.checker_id else number(problem.gold)
        texts: dict[str, int] = {}
        for name, entry in ledger.current(key).items():
            grade = ledger.grade(key, entry)
            outcome, source, answer = (grade.outcome, grade.source, grade.answer) if grade else (None, None, None)
            traits = entry.traits
            stop = traits.stop or _stop(entry, ledger.cap)
            kind = kinds.setdefault((outcome, source, stop, traits.empty, traits.applied), len(kinds))
            length, text = NONE if entry.length is None else entry.length, texts.setdefault(entry.hash, len(texts))
            cells.extend((row, columns[name], kind, length, text, NONE if answer is None else number(answer)))
    rows, arms, kind_of, *values = np.asarray(cells).reshape(-1, 6).T
    table.present[rows, arms] = True
    table.tokens[rows, arms], table.text[rows, arms], table.answer[rows, arms] = values
    for (outcome, source, stop, empty, applied), kind in kinds.items():
        at = rows[kind_of == kind], arms[kind_of == kind]
        if outcome == "too_long":  # it never ran, so nothing else is true of it
            table.too_long[at] = True
            table.tokens[at] = table.text[at] = NONE
            continue
        table.cut_off[at], table.loop[at], table.ended[at] = stop == "length", stop == "loop", stop == "eos"
        table.empty[at] = empty
        if outcome and (correct := Grade(outcome).correct) is not None:
            table.result[at] = correct
        table.fallback[at], table.explicit[at] = source == "last_sentence", source not in (None, "last_sentence")
        table.timeout[at], table.unapplied[at] = outcome == "timeout", not applied
    return table
