"""How well the predictor and its baselines rank held-out problems."""

from graft.stats.bootstrap import Interval
from graft.stats.result import Result


class RankerScore(Result):
    ranker: str
    spearman: Interval | None
    over_ceiling: float | None
    recall: float | None


class RecallRange(Result):
    budget: float
    random: float
    oracle: float | None


class Evaluation(Result):
    featuriser: str
    n: int
    fragile: int
    seeds: int
    ceiling: float | None
    rankers: list[RankerScore]  # Frail-π first
    recall: RecallRange
    unavailable: list[str]
