"""What a comparison of runs holds."""

from typing import Literal

from graft.analyses.fragility.ccd import FragilityHeadline
from graft.analyses.fragility.invariance import Change, PairCounts
from graft.analyses.recovery.headline import Headline
from graft.analyses.sampling.numbers import Tries
from graft.stats.bootstrap import Interval
from graft.stats.result import Result

Side = Literal["first", "second"]


class ComparedFragility(FragilityHeadline):
    invariance: list[Change]
    sources: list[PairCounts]


class _RunName(Result):
    name: str  # no other run of the comparison has it
    path: str
    model: str | None
    label: str
    benchmark: str
    unavailable: list[str]


class ComparedRun(Headline, _RunName):
    fragility: ComparedFragility | None
    first_success: Tries | None
    p_holm: float | None = None  # of grafts against resampling, across the runs


class SplitProblem(Result):
    """A problem that one run of a pair solves and the other does not. Each run has its own id for it."""

    solved_by: Side
    first_id: str
    second_id: str

    @property
    def solver_id(self) -> str:
        return self.first_id if self.solved_by == "first" else self.second_id


class RunPair(Result):
    """Whether two runs solve the same problems, among all that those two share."""

    benchmark: str
    first: str  # the run's name
    second: str
    n: int
    unfinished: int  # shared problems that are left out, since a run has not decided them
    arms: list[str]  # a run solves a problem if one of these is right
    first_solves: int
    second_solves: int
    both: int  # this and the next two count misses
    only_first: int
    only_second: int
    gap: Interval  # the share that the first solves, less the second's
    differences: list[str]  # in how the runs were made
    only_seed: bool  # nothing else can differ, so any gap is chance
    problems: list[SplitProblem]
    p: float
    p_holm: float | None = None
    beyond_chance: bool = False

    def solved_only_by(self, side: Side) -> list[SplitProblem]:
        return [problem for problem in self.problems if problem.solved_by == side]


class RunComparison(Result):
    conclusion: str
    runs: list[ComparedRun]
    pairs: list[RunPair]
    warnings: list[str]
