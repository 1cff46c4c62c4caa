"""What `graft direction` finds."""

from graft.analyses.base import Records, Summary, records
from graft.stats.bootstrap import Interval
from graft.stats.result import Result


class LabelContrast(Result):
    """Which problems are told apart. With neither condition, it is the solved ones against the stratum."""

    condition: str | None
    against: str | None
    positives: int  # in the fit, as is the next
    negatives: int
    groups: int  # of siblings
    held_out: int
    held_out_stratum: int
    unused: int  # undecided, on neither side, or too long for the model


class BlockAurocs(Result):
    layer: int
    difference_of_means: Interval
    ridge: Interval
    shuffled: Interval  # the ridge probe's mean on shuffled labels, and the middle 95% of them


class DirectionBaselines(Result):
    length: Interval
    text: Interval
    shuffled: Interval  # as `BestBlock.auroc`, with the block chosen again for each shuffle


class BestBlock(Result):
    layer: int  # chosen on all folds; the vector and the ranking use it
    auroc: float  # of the ridge probe, with each fold scored at the block that the other folds chose
    low: float
    high: float
    p: float
    layers_by_fold: list[int]
    over_text: Interval
    beats_chance: bool
    beats_text: bool


class Direction(Result):
    contrast: LabelContrast
    folds: int
    shuffles: int
    siblings_share_folds: bool  # False if there are fewer groups of siblings than folds
    layers: list[BlockAurocs]
    baselines: DirectionBaselines
    best: BestBlock


class DirectionResults(Result):
    direction: Direction | None = None
    direction_outdated: bool = False  # one was fitted, and the run's outcomes have changed since


def side_names(contrast: LabelContrast) -> tuple[str, str]:
    positive = f"problems with {contrast.condition}" if contrast.condition else "solved problems"
    if contrast.against:
        return positive, f"problems with {contrast.against}"
    return positive, "other problems" if contrast.condition else "stratum problems"


def layer_records(summary: Summary) -> Records:
    found = summary.of(DirectionResults).direction
    return records(found.layers if found else None)
