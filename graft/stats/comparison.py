"""What a comparison of runs holds."""

from graft.stats.fragility import FragilityHeadline
from graft.stats.headline import Headline
from graft.stats.invariance import Change, PairCounts
from graft.stats.result import Result
from graft.stats.sampling import Tries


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
