"""What an analysis says about itself, and the summary that holds the results of them all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from graft.analyses.data import RunData
from graft.analyses.verdicts import Verdict
from graft.arms.design import Design
from graft.arms.needs import Need
from graft.records import Estimate
from graft.report.commands import SEQUENTIAL, probe_command, resume_command
from graft.report.section import Section
from graft.report.words import count
from graft.stats.result import Result, json_key
from graft.study import Study


class Provenance(Result):
    """Of imported chains."""

    files: list[str]
    options: dict[str, Any]
    layout: str | None
    k: int
    unknown_settings: list[str]
    disagreements: int
    matched: bool
    rows: dict[str, int] | None = None  # by what became of them
    stop_strings: list[str] | None = None  # the source's


class RunFacts(Result):
    """What any analysis may need to know of the run, to say what it found."""

    model: str | None
    data: str
    problems: int
    k: int
    solved: int
    stratum: int
    undecided: int
    stratum_share: Estimate | None
    verdicts: dict[Verdict, int]
    unavailable: list[str]
    audit: int | None
    skipped: int
    imported: Provenance | None
    warnings: list[str]
    # While a budget has left the stratum unfinished, this many problems feed the rates.
    budget_audit: int | None = field(default=None, metadata=json_key("rationed"))
    tenth: int | None = None  # how many problems get all k samples, while `--sequential` has spared others some
    greedy: Estimate | None = None  # its accuracy, where an import has no samples to set beside it
    resume_flags: list[str] = field(default_factory=list)  # what `graft run` needs again, since no folder supplies it

    @property
    def is_history(self) -> bool:
        """Whether it was imported with `--steps`. Each step is another model, so no chain can be added to it."""
        return bool(self.imported and self.imported.options.get("steps"))

    @property
    def is_unfinished(self) -> bool:
        """Whether `graft run` would decide more. An imported problem with too few samples stays incomplete."""
        unfinishable = self.undecided if self.imported else self.skipped
        return bool(self.budget_audit) or self.verdicts["incomplete"] > unfinishable


_Results = TypeVar("_Results", bound=Result)


class Summary(RunFacts):
    """All of a run's results. In the JSON report, the fields of each analysis's results stand beside the facts."""

    results: Sequence[Result] = ()

    def of(self, kind: type[_Results]) -> _Results:
        return next(found for found in self.results if isinstance(found, kind))

    def to_json(self) -> dict[str, Any]:
        keys = Result.to_json(replace(self, results=()))
        del keys["results"]
        for found in self.results:
            keys |= found.to_json()
        return keys

    @classmethod
    def from_json(cls, value: Any) -> Self:
        results = [analysis.results.from_json(value) for analysis in analyses()]
        return cls(**vars(RunFacts.from_json(value)), results=results)


Records = Iterable[dict[str, Any]]


def _nothing(_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One question about a run. All but `needs` and `compute` read the summary alone, so they work from its JSON."""

    name: str
    results: type[Result]  # whose fields are its keys in the JSON report
    compute: Callable[[RunData], Result]
    order: int = 1000  # analyses are shown from the lowest
    is_about_grafts: bool = False  # then a run that is about something else does not list it as missing
    needs: Callable[[Design], Iterable[Need]] = _nothing  # the chains that a run must decode for it
    sections: Sequence[Callable[[Summary], Iterable[Section]]] = ()  # of the page, with their figures
    brief: Callable[[Summary], Iterable[str]] = _nothing  # sentences on the page's first screen
    findings: Callable[[Summary], Iterable[str]] = _nothing  # its findings in full, for the page and str(run)
    terminal: Callable[[Summary], Iterable[str]] = _nothing  # a line or two, since all of them share one screen
    warnings: Callable[[Summary], Iterable[str]] = _nothing  # where its numbers could mislead
    omissions: Callable[[Summary], Iterable[str]] = _nothing  # what they leave out; these follow all the warnings
    tables: Mapping[str, Callable[[Summary], Records]] = field(default_factory=dict)  # by their name in `run.table`


ANALYSES: dict[str, Analysis] = {}


def register(analysis: Analysis) -> Analysis:
    """Makes an analysis known to plans, summaries, the terminal and the page."""
    ANALYSES[analysis.name] = analysis
    return analysis


def analyses() -> list[Analysis]:
    return sorted(ANALYSES.values(), key=lambda analysis: analysis.order)


def design_for(study: Study, samples_are_served: bool = False) -> Design:
    """Gives the study's design, with the chains that the analyses need."""
    design = Design(study, samples_are_served=samples_are_served)
    needs = [need for analysis in analyses() for need in analysis.needs(design)]
    return replace(design, analyses_needs=tuple(Need(group, tuple(arms)) for group, arms in needs))


def records(results: Iterable[Result] | None, **first: str) -> Records:
    """Gives a row of `run.table` for each result, which begins with the columns in `first`."""
    return [first | result.to_json() for result in results or ()]


def tenth_notes(summary: Summary) -> list[str]:
    """Says what an analysis that needs every sample rests on, if that is not every problem."""
    if summary.tenth is None:
        return []
    return [f"This uses only the {count(summary.tenth, 'problem')} that --sequential gives every sample."]


def lacking_beyond_tenth(summary: Summary, flags: str) -> str:
    """Says why an analysis that needs every sample is missing. See `lacking` for `flags`."""
    if summary.tenth is None or not summary.stratum or summary.unavailable or summary.audit:
        return lacking(summary, flags)
    without_flag = [flag for flag in summary.resume_flags if flag != SEQUENTIAL]
    return (
        f"{tenth_notes(summary)[0]} They do not suffice. {lacking(replace(summary, resume_flags=without_flag), flags)}"
    )


def lacking(summary: Summary, flags: str = "", probes: bool = False) -> str:
    """Says why an analysis is missing, and what adds it: `graft run` with these `flags`, or else `graft probe`."""
    if summary.is_history:
        return (
            "This needs chains that a history cannot be given. Import one step with --step, and run its model on that."
        )
    if summary.stratum_share and not summary.stratum:
        return "The stratum is empty, so there is nothing to analyse. A larger --limit or harder --data may fill it."
    if summary.unavailable and ("graft" in flags or probes or flags == "--scope all"):
        return "Unavailable: this needs the model's weights, which an endpoint does not give."
    if summary.audit and flags == "--scope all":
        return "This needs every arm on every problem, which an audit rules out. A new run with --scope all has them."
    if probes:
        return f"This needs probes that the run lacks. To add them: {probe_command('RUN', summary.resume_flags)}"
    command = resume_command("RUN", summary.resume_flags, *flags.split())
    return f"This needs chains that the run lacks. To add them: {command}"
