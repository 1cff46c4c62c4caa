"""What a curator asks of one problem, for the page, the terminal and the exports."""

from typing import Any, NamedTuple

from graft.analyses.causes.numbers import Cause, cause_columns
from graft.analyses.data import RunData
from graft.analyses.history.visits import history_columns
from graft.analyses.rates.numbers import rate_columns


class ProblemDetails(NamedTuple):
    cause: Cause | None
    majority: str | None
    rate: tuple[float, float, float] | None  # with the ends of its interval


def problem_facts(run: RunData, row: int) -> dict[str, Any]:
    """Gives one problem's exported columns on why it failed, and how likely it really is."""
    return cause_columns(run, row) | rate_columns(run, row)


def problem_details(run: RunData, row: int) -> ProblemDetails:
    facts = problem_facts(run, row)
    rate = None if facts["rate"] is None else (facts["rate"], facts["rate_low"], facts["rate_high"])
    return ProblemDetails(facts["cause"], facts["majority_answer"], rate)


def fate_of(run: RunData, row: int) -> list[str]:
    """Says what became of a problem in training. It says nothing unless the run is a history with samples of it."""
    columns = history_columns(run, row)
    if not columns or not columns["visits"]:
        return []
    if columns["first_solved_step"] is None:
        return ["never-solved"]
    fates = {
        "solved-at-first": columns["first_solved_step"] == columns["first_step"],
        "solved-later": columns["first_solved_step"] != columns["first_step"],
        "zero-again": run.verdicts[row] in ("unsolved", "recovered"),
        "improved": columns["improved"],
        "forgotten": columns["forgotten"],
    }
    return [fate for fate, holds in fates.items() if holds]
