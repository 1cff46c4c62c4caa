"""A new analysis: where just one sample was right, how often is a fresh one?"""

from collections.abc import Iterator

from graft.analyses.base import Analysis, Summary, lacking, register
from graft.analyses.data import RunData
from graft.arms.needs import Group, Need
from graft.arms.sample import SampleArm
from graft.records import Estimate
from graft.report.section import Section
from graft.report.words import cell
from graft.stats.proportions import share
from graft.stats.result import Result

FRESH = [SampleArm(1000)]


class LuckResults(Result):
    right_again: Estimate | None  # each field is a key of the JSON report


def compute(run: RunData) -> LuckResults:
    table = run.table
    one_right = table.right(run.design.samples).sum(1) == 1
    return LuckResults(share(table.solved(FRESH)[one_right & table.complete(FRESH)]))


def sentences(summary: Summary) -> Iterator[str]:
    if found := summary.of(LuckResults).right_again:
        yield f"Where one sample was right, a fresh one is right in {cell(found)}."


def section(summary: Summary) -> Iterator[Section]:
    reading = " ".join(sentences(summary)) or lacking(summary, "--k 2")
    yield Section("luck", "Was a lone success luck?", reading)


register(
    Analysis(
        name="luck",
        needs=lambda design: [Need(Group.ONE_RIGHT, FRESH)] if design.k > 1 else [],
        results=LuckResults,
        compute=compute,
        terminal=sentences,
        sections=[section],
    )
)
