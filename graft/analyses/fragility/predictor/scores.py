"""How well the predictor and its baselines rank held-out problems."""

from graft.stats.bootstrap import Interval
from graft.stats.result import Result


class RankerScore(Result):
    ranker: str
    spearman: Interval | None
    over_ceiling: float | None
    recall: float | None
    by_seed: list[float] | None = None  # of a ranker that is trained
    sd: float | None = None  # over those


class RecallRange(Result):
    budget: float
    random: float
    oracle: float | None


class Transfer(Result):
    """Trained on this run's solver, and scored on another's twins."""

    run: str
    model: str | None
    n: int
    spearman: Interval | None
    over_ceiling: float | None
    beyond_reroll: Interval | None


class Evaluation(Result):
    featuriser: str
    n: int
    fragile: int
    seeds: int
    ceiling: float | None
    rankers: list[RankerScore]  # Frail-π first
    recall: RecallRange
    unavailable: list[str]
    transfer: list[Transfer] | None = None
