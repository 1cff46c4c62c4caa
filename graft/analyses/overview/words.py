"""The stratum, and where the problems went, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.overview.numbers import OverviewResults
from graft.report.section import Section
from graft.report.words import count, listed, rate, verb

_LEFT_OUT = {
    "duplicates": "being duplicates",
    "failed_requests": "being empty or failed requests, which are missing and not wrong",
    "no_gold": "having no gold",
    "conflicting_golds": "conflicting golds",
    "repeated_twins": "twins that repeat another problem",
}


def all_samples(k: int) -> str:
    return "its one sample" if k == 1 else f"all {k} samples"


def that_all_missed(k: int) -> str:
    return "that the one sample missed" if k == 1 else f"that all {k} samples missed"


def _share(summary: Summary) -> str:
    k, share = summary.k, summary.stratum_share
    if greedy := summary.greedy:
        return (
            "The import has no samples, so there is no pass@k = 0 stratum yet. "
            f"Greedy solves {greedy.hits:,} of {count(greedy.n, 'problem')} ({rate(greedy)})."
        )
    if share is None:
        return f"No problem has {all_samples(k)} graded, so the stratum is unknown."
    return (
        f"The model missed {share.hits:,} of {count(share.n, 'problem')} in {all_samples(k)} ({rate(share)}): "
        f"the pass@{k} = 0 stratum."
    )


def overview_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.overview import figures

    verdicts = summary.verdicts
    counts = [f"{n:,} {name}" for name, n in verdicts.items() if n]
    reading = f"The run has {count(summary.problems, 'problem')}: {listed(counts) or 'none with a verdict'}."
    if verdicts["recovered"]:
        reading += ' "Only" means that no other kind of retry, nor greedy, got it right.'
    if summary.audit:
        reading += " Outside the audit, only the first right arm gets the credit."
    yield Section("overview", "Where the problems went", reading, partial(figures.overview, summary))


def findings(summary: Summary) -> Iterator[str]:
    said = _share(summary)
    recovered = summary.verdicts["recovered"]
    if recovered:
        said += f" Counting every kind of try, {recovered:,} of those {verb(recovered, 'is', 'are')} recovered."
    if summary.stratum and (waiting := summary.stratum - recovered - summary.verdicts["unsolved"]):
        said += f" {waiting:,} {verb(waiting, 'is', 'are')} incomplete."
    yield said


def terminal(summary: Summary) -> Iterator[str]:
    if summary.is_history:  # whose table is of other zeros
        return
    if not (share := summary.stratum_share):
        yield _share(summary)
        return
    said = f"The pass@{summary.k} = 0 stratum is {share.hits:,} of {count(share.n, 'problem')} ({rate(share)})"
    recovered = summary.verdicts["recovered"]
    yield f"{said}; {recovered:,} {verb(recovered, 'is', 'are')} recovered." if recovered else f"{said}."


def omissions(summary: Summary) -> Iterator[str]:
    if summary.budget_audit:
        yield (
            "A budget has ended with work left, so the count of recovered problems can still grow. "
            "`graft status` shows what is left."
        )
    if summary.skipped:
        yield f"Skipped {count(summary.skipped, 'problem')} with a prompt too long for the model."
    if not summary.greedy and (undecided := summary.undecided - summary.skipped) > 0:
        yield f"Left out of the stratum: {count(undecided, 'problem')} without {summary.k} graded samples."
    share = summary.stratum_share
    if (short := summary.solved + summary.stratum - (share.n if share else 0)) > 0:
        yield (
            f"Left out of the stratum's share: {count(short, 'solved problem')} with fewer than {summary.k} graded "
            "samples."
        )
    for reason, n in summary.of(OverviewResults).left_out.items():
        yield f"Left out of the source for {_LEFT_OUT.get(reason, reason)}: {n:,}."
