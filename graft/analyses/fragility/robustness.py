"""Accuracy against robustness, beside what sampling noise alone would show."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np
import scipy  # which loads its slow modules on first use
from numpy.typing import NDArray

from graft.analyses.fragility.selection import withheld
from graft.analyses.fragility.twins import Twins
from graft.records import Estimate
from graft.stats import bootstrap
from graft.stats.arrays import Floats
from graft.stats.bootstrap import Interval
from graft.stats.correlation import FOLDS
from graft.stats.proportions import share
from graft.stats.result import Result

ROBUST, NON_ROBUST = 0.10, 0.25
PERMUTATIONS = 10_000
_SHUFFLES = 200
_MOST_CLUSTERED = 1000  # problems
_POINTS = 200


class Histogram(Result):
    edges: list[float]
    shares: list[float]


class Drop(Result):
    """The mean `max_acc_drop` of the originals near one accuracy."""

    accuracy: float
    n: int
    value: float
    low: float
    high: float
    non_robust: float


class NoEffectDrop(Result):
    accuracy: float
    value: float
    non_robust: float


class Classifier(Result):
    n: float  # a mean, under no effect
    accuracy_only: float
    with_distance: float
    auc_accuracy_only: float
    auc_with_distance: float


class NoEffect(Result):
    non_robust: float
    p: float
    curve: list[NoEffectDrop]
    classifier: Classifier | None


class RankedVariants(Result):
    rank: list[int]
    accuracy: list[float]
    rolling: list[float]
    original: list[float]


class Clustering(Result):
    n: int
    variance: float
    permuted: float
    p: float
    null: Histogram  # of the permuted variances


class OneOfEach(Result):
    """With one twin of each rewrite, since those of one rewrite may be alike for that reason alone."""

    non_robust: Estimate | None
    no_effect: float
    p: float
    clustering: Clustering | None


class Distributions(Result):
    accuracy: dict[str, list[int]]  # wordings by their right samples: the originals, then each rewrite's twins
    drop: Histogram
    no_effect_drop: Histogram


class ShiftDirection(Result):
    harder: Interval
    tied: Interval
    easier: Interval
    original_rank: Interval  # 1 if the original beats every variant, 0 if every variant beats it


class Robustness(Result):
    n: int
    samples: int
    accuracy: float
    robust: Estimate | None
    non_robust: Estimate | None
    curve: list[Drop]
    no_effect: NoEffect
    ranked: RankedVariants
    clustering: Clustering | None
    direction: ShiftDirection
    classifier: Classifier | None
    with_original: Clustering | None  # the original ranked as one more wording
    one_of_each: OneOfEach
    distributions: Distributions


@dataclass(frozen=True)
class Accuracies:
    """Right samples, out of `samples`, for the originals that have a complete variant."""

    samples: int
    rows: NDArray[np.int_]  # in the run
    original: NDArray[np.int_]
    variant: NDArray[np.int_]  # sorted by `parent`
    parent: NDArray[np.int_]
    kind: NDArray[np.int_]  # the rewrite's number

    @staticmethod
    def of(twins: Twins) -> "Accuracies | None":
        arms = twins.samples
        if len(arms) < 2 or withheld(twins) or not len(kept := np.flatnonzero(twins.paired(arms) & twins.dealt)):
            return None
        kept = kept[np.argsort(twins.parent[kept], kind="stable")]
        rows, parent = np.unique(twins.parent[kept], return_inverse=True)
        right = twins.originals.right(arms).sum(1)[rows], twins.table.right(arms).sum(1)[kept]
        return Accuracies(len(arms), rows, *right, parent, np.unique(twins.rewrite[kept], return_inverse=True)[1])

    @property
    def accuracy(self) -> Floats:
        return self.original / self.samples

    @property
    def drop(self) -> Floats:
        """`max_acc_drop`: the original's accuracy less the worst rewrite type's."""
        shape = len(self.rows), self.kind.max() + 1
        cells = np.ravel_multi_index((self.parent, self.kind), shape)
        right, variants = (np.bincount(cells, w, np.prod(shape)).reshape(shape) for w in (self.variant, None))
        worst = np.divide(right, variants, out=np.full(shape, np.inf), where=variants > 0).min(1)
        return np.asarray(((self.original - worst) / self.samples).round(12))

    def with_original(self) -> "Accuracies":
        """Each original as a variant of a kind of its own."""
        first, problems = np.searchsorted(self.parent, np.arange(len(self.rows))), np.arange(len(self.rows))
        variant, parent = np.insert(self.variant, first, self.original), np.insert(self.parent, first, problems)
        return replace(self, variant=variant, parent=parent, kind=np.insert(self.kind, first, self.kind.max() + 1))

    def one_of_each(self) -> "Accuracies":
        first = np.sort(np.unique(self.parent * (self.kind.max() + 1) + self.kind, return_index=True)[1])
        return replace(self, variant=self.variant[first], parent=self.parent[first], kind=self.kind[first])

    def shuffled(self, rng: np.random.Generator) -> "Accuracies":
        """Each problem's samples dealt again among its wordings, as if rewrites had no effect."""
        right = self.original + np.bincount(self.parent, self.variant).astype(int)
        wrong = (np.bincount(self.parent) + 1) * self.samples - right
        variant = np.empty_like(self.variant)
        place = np.arange(len(self.parent)) - np.searchsorted(self.parent, self.parent)
        for turn in range(place.max() + 1):
            at = self.parent[place == turn]
            variant[place == turn] = drawn = rng.hypergeometric(right[at], wrong[at], self.samples)
            right[at] -= drawn
            wrong[at] -= self.samples - drawn
        return replace(self, original=right, variant=variant)


def labels(drop: Floats) -> NDArray[np.str_]:
    return np.select([drop <= ROBUST, drop >= NON_ROBUST], ["robust", "non-robust"], "unlabelled")


def robustness(twins: Twins, seed: int = 0) -> Robustness | None:
    if not (seen := Accuracies.of(twins)):
        return None
    rng, drop = np.random.default_rng(seed), seen.drop
    accuracies, drops = _shuffles(seen, rng)
    return Robustness(
        n=len(drop),
        samples=seen.samples,
        accuracy=float(seen.accuracy.mean()),
        robust=share(drop <= ROBUST),
        non_robust=share(drop >= NON_ROBUST),
        curve=[
            Drop(accuracy, len(here), **vars(bootstrap.mean(here, seed)), non_robust=broken)
            for accuracy, here, broken in _tenths(seen.accuracy, drop)
        ],
        no_effect=_no_effect(seen, accuracies, drops, seed),
        ranked=_ranked(seen),
        clustering=clustering(seen, rng),
        direction=_direction(seen, seed),
        classifier=_classify(seen.accuracy, drop, seed),
        with_original=clustering(seen.with_original(), rng),
        one_of_each=_one_of_each(seen.one_of_each(), rng),
        distributions=_distributions(seen, twins, drops),
    )


def _shuffles(seen: Accuracies, rng: np.random.Generator) -> Floats:
    """The originals' accuracies and their drops, each [shuffles, problems], if rewrites had no effect."""
    shuffles = (seen.shuffled(rng) for _ in range(_SHUFFLES))
    return np.stack([(shuffle.accuracy, shuffle.drop) for shuffle in shuffles], axis=1)


def _by_luck(seen: Accuracies, drops: Floats) -> tuple[float, float]:
    """The share that is non-robust under no effect, and the p of the share that was seen."""
    shares = (drops >= NON_ROBUST).mean(1)
    return float(shares.mean()), float((1 + (shares >= (seen.drop >= NON_ROBUST).mean()).sum()) / (1 + _SHUFFLES))


def _one_of_each(seen: Accuracies, rng: np.random.Generator) -> OneOfEach:
    return OneOfEach(share(seen.drop >= NON_ROBUST), *_by_luck(seen, _shuffles(seen, rng)[1]), clustering(seen, rng))


def _histogram(values: Floats, bins: int | Floats) -> Histogram:
    counts, edges = np.histogram(values, bins)
    return Histogram(edges.tolist(), (counts / values.size).tolist())


def _distributions(seen: Accuracies, twins: Twins, null: Floats) -> Distributions:
    names = np.unique(twins.rewrite[twins.paired(twins.samples) & twins.dealt]).tolist()
    right = {"original": seen.original, **{name: seen.variant[seen.kind == kind] for kind, name in enumerate(names)}}
    steps = seen.samples // -(-seen.samples // 20)
    edges = (np.arange(-steps, steps + 2) - 0.5 - 1e-6) / steps
    counts = {name: np.bincount(values, minlength=seen.samples + 1).tolist() for name, values in right.items()}
    return Distributions(counts, _histogram(seen.drop, edges), _histogram(null, edges))


def _no_effect(seen: Accuracies, accuracies: Floats, drops: Floats, seed: int) -> NoEffect:
    curve = [NoEffectDrop(at, float(here.mean()), broken) for at, here, broken in _tenths(accuracies, drops)]
    fits = [astuple(fit) for i in range(10) if (fit := _classify(accuracies[i], drops[i], seed))]
    mean_fit = Classifier(*(float(np.mean(field)) for field in zip(*fits, strict=True))) if fits else None
    return NoEffect(*_by_luck(seen, drops), curve, mean_fit)


def _tenths(accuracy: Floats, drop: Floats) -> Iterator[tuple[float, Floats, float]]:
    """By the original's accuracy, to the nearest tenth: its mean, the drops, and the share that are non-robust."""
    tenths = np.floor(accuracy * 10 + 0.5 + 1e-9)
    for here in (tenths == tenth for tenth in np.unique(tenths)):
        yield float(accuracy[here].mean()), drop[here], float((drop[here] >= NON_ROBUST).mean())


def _ranked(seen: Accuracies) -> RankedVariants:
    """Variants from least to most accurate, with rolling means of their accuracy and of their originals'."""
    order, n = np.argsort(seen.variant, kind="stable"), len(seen.variant)
    # Ties have no order, so each takes its group's mean.
    parents = np.bincount(seen.variant, seen.accuracy[seen.parent]) / np.maximum(np.bincount(seen.variant), 1)
    at, reach = np.unique(np.linspace(0, n - 1, _POINTS).astype(int)), max(n // 20, 1)
    low, high = np.maximum(at - reach, 0), np.minimum(at + reach + 1, n)

    def rolling(values: Floats) -> list[float]:
        sums = np.concatenate([[0], values.cumsum()])
        return list(((sums[high] - sums[low]) / (high - low)).tolist())

    accuracy = seen.variant[order] / seen.samples
    originals = rolling(parents[seen.variant[order]])
    return RankedVariants((at + 1).tolist(), accuracy[at].tolist(), rolling(accuracy), originals)


def clustering(seen: Accuracies, rng: np.random.Generator) -> Clustering | None:
    """Whether a problem's variants rank closer together than variants dealt at random within each rewrite."""
    several = np.flatnonzero(np.bincount(seen.parent) > 1)
    if len(several) < 2:
        return None
    keep = np.isin(seen.parent, rng.permutation(several)[:_MOST_CLUSTERED])
    ranks, kind = scipy.stats.rankdata(seen.variant[keep]), seen.kind[keep]
    _, starts, sizes = np.unique(seen.parent[keep], return_index=True, return_counts=True)

    def variance(rows: Floats) -> Floats:
        mean, square = (np.add.reduceat(values, starts, axis=-1) / sizes for values in (rows, rows**2))
        return np.asarray((square - mean**2).mean(-1))

    null = []
    for _ in range(PERMUTATIONS // 250):
        rows = np.tile(ranks, (250, 1))
        for one in np.unique(kind):
            rows[:, kind == one] = rng.permuted(rows[:, kind == one], axis=1)
        null.append(variance(rows))
    observed, drawn = float(variance(ranks)), np.concatenate(null)
    p = (1 + int((drawn <= observed * (1 + 1e-9) + 1e-9).sum())) / (1 + len(drawn))
    return Clustering(len(starts), observed, float(drawn.mean()), p, _histogram(drawn.round(6), 30))


def _direction(seen: Accuracies, seed: int) -> ShiftDirection:
    gap, variants = seen.variant - seen.original[seen.parent], np.bincount(seen.parent)
    harder, tied, easier = (np.bincount(seen.parent, side) / variants for side in (gap < 0, gap == 0, gap > 0))
    return ShiftDirection(*(bootstrap.mean(shares, seed) for shares in (harder, tied, easier, harder + tied / 2)))


def _classify(accuracy: Floats, drop: Floats, seed: int) -> Classifier | None:
    """How often the label is told from accuracy, on held-out folds of two equal classes."""
    classes = np.flatnonzero(drop <= ROBUST), np.flatnonzero(drop >= NON_ROBUST)
    if (size := min(map(len, classes))) < FOLDS:
        return None
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_validate
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rng = np.random.default_rng(seed)
    rows = np.concatenate([rng.permutation(c)[:size] for c in classes])
    model = make_pipeline(StandardScaler(), LogisticRegression())
    features, label = np.column_stack([accuracy, np.abs(accuracy - 0.5)])[rows], drop[rows] >= NON_ROBUST
    measures = "accuracy", "roc_auc"
    fits = [cross_validate(model, features[:, :width], label, cv=FOLDS, scoring=measures) for width in (1, 2)]
    return Classifier(2 * size, *(float(fit[f"test_{measure}"].mean()) for measure in measures for fit in fits))
