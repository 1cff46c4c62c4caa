"""pass@k, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking, tenth_notes
from graft.analyses.sampling.numbers import SamplingResults
from graft.report import words
from graft.report.section import Section
from graft.report.words import count, higher_or_lower, percent


def pass_at_k_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.sampling import figures

    results = summary.of(SamplingResults)
    if not (found := results.pass_at_k):
        yield Section.missing("pass_at_k", "pass@k", lacking(summary))
        return
    first, last = found.measured[0], found.measured[-1]
    reading = f"One sample solves {percent(first.value)}"
    reading += f", and {last.k} solve {percent(last.value)}" if last is not first else ""
    if beyond := found.extrapolated:
        reading += (
            f". The fit of rates extrapolates to {percent(beyond[-1].value)} at {beyond[-1].k}, "
            f"but the counts allow anything from {words.interval(beyond[-1])}"
        )
    notes = tenth_notes(summary)
    if gap := results.greedy_vs_sample:
        change = higher_or_lower(gap.difference)
        notes.append(f"Greedy gets {percent(gap.greedy)} right. Against one sample, that is {change}.")
    elif not summary.imported:
        notes.append("Greedy against one sample needs greedy on every problem; --scope all adds it.")
    rows = [[str(p.k), percent(p.value), words.interval(p)] for p in found.measured]
    rows += [[str(p.k), f"{percent(p.value)} (extrapolated)", words.interval(p)] for p in beyond]
    if (tries := results.first_success) and (final := tries.wrong_stated_as_final):
        median = count(tries.median or len(tries.solved_by_try), "try", "tries")
        notes.append(
            f"The median problem's first success takes {'' if tries.median else 'more than '}{median}; "
            f"{percent(final.rate)} of wrong samples state a final answer."
        )
    drawing = partial(figures.pass_at_k, found, gap)
    yield Section("pass_at_k", "pass@k", reading + ".", drawing, notes, [["k", "pass@k", "95% interval"], *rows])


def omissions(summary: Summary) -> Iterator[str]:
    if summary.tenth is not None:
        yield (
            f"Under --sequential, {summary.tenth:,} of the {summary.problems:,} problems get every sample, and pass@k, "
            "voting and their like use those alone. A run without the flag draws the rest."
        )
