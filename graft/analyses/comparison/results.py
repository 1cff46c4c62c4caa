"""What a comparison of runs holds."""

from graft.analyses.fragility.ccd import FragilityHeadline
from graft.analyses.fragility.invariance import Change, PairCounts
from graft.analyses.recovery.headline import Headline
from graft.analyses.sampling.numbers import Tries
from graft.stats.result import Result


class ComparedFragility(FragilityHeadline):
    invariance: list[Change]
    sources: list[PairCounts]


class _RunName(Result):
    path: str
    model: str | None
    label: str
    benchmark: str
    unavailable: list[str]


class ComparedRun(Headline, _RunName):
    fragility: ComparedFragility | None
    first_success: Tries | None
    p_holm: float | None = None  # of grafts against resampling, across the runs


class RunPair(Result):
    """Whether two runs miss the same problems."""

    benchmark: str
    first: str
    second: str
    n: int
    both: int
    only_first: int
    only_second: int
    p: float
    p_holm: float | None = None


class RunComparison(Result):
    runs: list[ComparedRun]
    pairs: list[RunPair]
    warnings: list[str]
