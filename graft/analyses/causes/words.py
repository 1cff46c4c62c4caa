"""The stratum's causes, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.causes.numbers import Cause, CauseCounts, CauseResults
from graft.analyses.overview.words import that_all_missed
from graft.analyses.steering.numbers import is_steering_run
from graft.report.section import Rows, Section
from graft.report.words import cell, count, listed, verb

ADVICE: dict[Cause, tuple[str, str]] = {
    "unreadable_gold": ("No answer could match the gold", "Mend the gold, or drop the problem."),
    "cut_off": ("Half or more of the samples are unfinished, mostly at the cap", "Raise --max-new-tokens."),
    "loop": ("Half or more are unfinished, mostly in a loop", "Try another prompt, or a repetition penalty."),
    "no_answer": ("Half or more give no answer", "Check the prompt's answer format."),
    "suspect_gold": ("The samples agree on another answer", "Check the gold against their answer."),
    "wrong": ("The samples are simply wrong", "Spend more tries here."),
}


_CLAUSES: dict[Cause, tuple[str, str]] = {  # of one problem, and of several
    "unreadable_gold": ("has an unreadable gold", "have an unreadable gold"),
    "cut_off": ("is cut off", "are cut off"),
    "loop": ("loops", "loop"),
    "no_answer": ("gives no answer", "give no answer"),
    "suspect_gold": ("has a suspect gold", "have a suspect gold"),
    "wrong": ("is simply wrong", "are simply wrong"),
}


def cause_name(cause: Cause) -> str:
    return cause.replace("_", " ").capitalize()


def _present(found: CauseCounts) -> dict[Cause, int]:
    """Gives the causes that some problem has, with the commonest first."""
    return dict(sorted(((cause, n) for cause, n in found.causes.items() if n), key=lambda pair: -pair[1]))


def verdict(summary: Summary) -> str:
    """Says how many problems have no right sample, and why."""
    if summary.greedy:
        return "This import has no samples, so it has no stratum yet."
    if not (found := summary.of(CauseResults).causes):
        return "No problem was missed by every sample." if summary.stratum_share else "No problem is decided yet."
    clauses = [f"{n:,} {verb(n, *_CLAUSES[cause])}" for cause, n in _present(found).items()]
    return f"Of {count(summary.stratum, 'problem')} {that_all_missed(summary.k)}, {listed(clauses)}."


def cause_rows(found: CauseCounts) -> Rows:
    rows = [["Cause", "Problems", "Meaning", "What to do", "Of these, recovered"]]
    for cause, n in _present(found).items():
        rows.append([cause_name(cause), f"{n:,}", *ADVICE[cause], f"{found.recovered[cause]:,}"])
    return rows if any(found.recovered.values()) else [row[:-1] for row in rows]


def headline_rows(summary: Summary) -> Rows:
    found = summary.of(CauseResults).causes
    rows = [[cause_name(cause), f"{n:,}", ADVICE[cause][1]] for cause, n in _present(found).items()] if found else []
    return [["Cause", "Problems", "What to do"], *rows]


def without_faults(found: CauseCounts) -> str | None:
    recovery = found.only_wrong.recovery
    if not recovery.grafts or found.only_wrong.stratum == sum(found.causes.values()):
        return None
    control = f", and more samples {cell(recovery.resample)}" if recovery.resample else ""
    problems = count(recovery.grafts.n, "problem")
    return f"On the {problems} whose samples are simply wrong, grafts get {cell(recovery.grafts)} right{control}."


def causes_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.causes import figures

    if not (found := summary.of(CauseResults).causes):
        return
    faults = summary.stratum - found.only_wrong.stratum
    reading = f"Of {count(summary.stratum, 'stratum problem')}, {faults:,} may fail for a reason other than hardness."
    has_suspects = "suspect_gold" in _present(found)
    notes = []
    if has_suspects:
        notes.append("Models also agree on wrong answers, so a gold is only suspect, and is never changed.")
    if not is_steering_run(summary) and (without := without_faults(found)):
        reading += f" {without}"
        if has_suspects:
            notes.append("A suspect gold has no right chain by definition, so leaving those out raises any rate.")
    drawing = partial(figures.causes, {cause_name(cause): n for cause, n in _present(found).items()})
    yield Section("causes", "Why they fail", reading, drawing, notes, cause_rows(found))
