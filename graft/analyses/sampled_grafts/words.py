"""Sampled grafts against their ungrafted partners, in words."""

from collections.abc import Iterator, Sequence

from graft.analyses.base import Summary, lacking
from graft.analyses.sampled_grafts.numbers import SampledGraft, SampledGraftResults
from graft.report.section import Rows, Section
from graft.report.words import listed, p_value, points
from graft.stats.bootstrap import Interval
from graft.stats.proportions import ALPHA


def _change(result: SampledGraft) -> Interval:
    return Interval(result.difference.rate, result.difference.low, result.difference.high)


def findings(summary: Summary) -> Iterator[str]:
    if not (results := summary.of(SampledGraftResults).sampled_grafts):
        return
    apart = [result for result in results if result.p_holm is not None and result.p_holm < ALPHA]
    if not apart:
        yield "These data cannot tell any graft's samples from ungrafted samples with the same seeds."
        return
    changes = listed([f"{result.arm} by {points(_change(result))}" for result in apart])
    yield f"Against ungrafted samples with the same seeds, accuracy changes under {changes}."


def _rows(results: Sequence[SampledGraft]) -> Rows:
    rows = [["Sampled graft", "Problems", "Right", "Ungrafted", "Points (95%)", "Holm"]]
    for result in results:
        change = _change(result)
        rows.append(
            [
                result.arm,
                f"{result.n:,}",
                f"{result.grafted_right:,} of {result.pairs:,}",
                f"{result.ungrafted_right:,} of {result.pairs:,}",
                f"{100 * change.value:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})",
                p_value(result.p_holm),
            ]
        )
    return rows


def sampled_section(summary: Summary) -> Iterator[Section]:
    results = summary.of(SampledGraftResults).sampled_grafts
    if results is None:
        return
    if not results:
        yield Section.missing("sampled_grafts", "Sampled grafts", lacking(summary))
        return
    note = (
        "Each grafted sample is paired with the ungrafted one that has its random numbers. The test is exact, and "
        "takes each problem as one case. Sampled grafts are no part of the headline, which counts greedy ones."
    )
    yield Section("sampled_grafts", "Sampled grafts", " ".join(findings(summary)), notes=[note], rows=_rows(results))
