"""The stratum's causes, in words."""

from collections.abc import Iterator

from graft.analyses.base import Summary
from graft.analyses.causes.numbers import Cause, CauseCounts, CauseResults
from graft.analyses.steering.numbers import is_steering_run
from graft.report.section import Rows, Section
from graft.report.words import cell, count

ADVICE: dict[Cause, tuple[str, str]] = {
    "unreadable_gold": ("No answer could match the gold", "Mend the gold, or drop the problem."),
    "cut_off": ("Half or more of the samples are unfinished, mostly at the cap", "Raise --max-new-tokens."),
    "loop": ("Half or more are unfinished, mostly in a loop", "Try another prompt, or a repetition penalty."),
    "no_answer": ("Half or more give no answer", "Check the prompt's answer format."),
    "suspect_gold": ("The samples agree on another answer", "Check the gold against majority_answer."),
    "wrong": ("The samples are simply wrong", "Spend more tries here."),
}


def cause_rows(found: CauseCounts) -> list[list[str]]:
    rows = [[cause, f"{n:,}", f"{found.recovered[cause]:,}", *ADVICE[cause]] for cause, n in found.causes.items() if n]
    return [["Cause", "Problems", "Recovered", "Meaning", "What to do"], *rows]


def without_faults(found: CauseCounts) -> str | None:
    recovery = found.only_wrong.recovery
    if not recovery.grafts or found.only_wrong.stratum == sum(found.causes.values()):
        return None
    control = f", and more samples {cell(recovery.resample)}" if recovery.resample else ""
    problems = count(recovery.grafts.n, "problem")
    return f"On the {problems} whose cause is 'wrong', grafts recover {cell(recovery.grafts)}{control}."


def causes_section(summary: Summary) -> Iterator[Section]:
    if not (found := summary.of(CauseResults).causes):
        return
    faults = summary.stratum - found.only_wrong.stratum
    reading = f"Of {count(summary.stratum, 'stratum problem')}, {faults:,} may fail for a reason other than hardness."
    notes = ["Models also agree on wrong answers, so a gold is only suspect, and is never changed."]
    if not is_steering_run(summary) and (without := without_faults(found)):
        reading += f" {without}"
        notes.append("A suspect gold has no right chain by definition, so leaving those out raises any rate.")
    yield Section("causes", "Why they fail", reading, notes=notes, rows=cause_rows(found))


def terminal(summary: Summary) -> Iterator[str | Rows]:
    found = summary.of(CauseResults).causes
    if not found:
        return
    yield [[cause, problems, recovered, advice] for cause, problems, recovered, _, advice in cause_rows(found)]
    if without := without_faults(found):
        yield without
