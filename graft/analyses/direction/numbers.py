"""Each block's held-out AUROC, the best block's test against shuffled labels, and the vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from graft.analyses.direction.results import BestBlock, BlockAurocs, Direction, DirectionBaselines, LabelContrast
from graft.analyses.direction.saved import RidgeProbe
from graft.analyses.fragility.predictor.inputs import Inputs
from graft.analyses.fragility.predictor.linear import Linear
from graft.errors import GraftError
from graft.records import Problem
from graft.stats.arrays import Floats, Mask
from graft.stats.auroc import Auroc, pairs, share_won, wins
from graft.stats.bootstrap import Interval
from graft.stats.correlation import FOLDS
from graft.stats.grouped import even_folds, shuffled_labels
from graft.stats.linear_probes import FoldedProbe, spread_of

LEVEL = 0.05
_MANY_PROBLEMS = 1000  # beyond which fewer shuffles are drawn


@dataclass(frozen=True)
class _BlockScores:
    aurocs: BlockAurocs
    ridge: Floats  # [problems]: held-out scores, with the true labels
    won: Floats  # [folds, labellings]: the pairs that the probe ranks rightly in that fold
    inner_won: Floats  # [folds, labellings]: the same in a cross-validation of the other folds alone


class CrossValidation:
    """One set of folds and shuffles, on which every block and baseline is scored."""

    def __init__(self, labels: Mask, groups: NDArray[np.int_], seed: int, shuffles: int | None = None) -> None:
        self.labels = labels
        self.seed = seed
        self.shuffles = shuffles or (999 if len(labels) <= _MANY_PROBLEMS else 199)
        # A set made from one template has no other story to be tested on. Labels still move only among siblings.
        self.is_grouped = len(np.unique(groups)) >= FOLDS
        self.units = groups if self.is_grouped else np.arange(len(labels))
        self.folds = even_folds(self.units, seed)
        self._labellings = np.vstack([labels, shuffled_labels(labels, groups, self.shuffles, seed)])  # the true first
        self._fold_labels = [self._labellings[:, self.folds == fold] for fold in range(FOLDS)]
        self._pairs = np.array([pairs(held) for held in self._fold_labels])
        if not self._pairs[:, 0].any():
            raise GraftError(
                "No fold has problems of both sides, since siblings share a fold and a side. Add other problems."
            )

    def evaluate(self, blocks: Iterable[Floats], lengths: Floats, text: Floats, contrast: LabelContrast) -> Direction:
        """`blocks` yields each block's states [problems, width], and `text` has held-out scores from the text alone."""
        scored = [self._score(layer, np.asarray(states, float)) for layer, states in enumerate(blocks)]
        won = np.array([block.won for block in scored])
        chosen = np.argmax([block.inner_won for block in scored], axis=0)  # [folds, labellings]
        nested = share_won(np.take_along_axis(won, chosen[None], 0)[0].sum(0), self._pairs.sum(0))
        p = float((nested >= nested[0]).mean())

        by_block = np.array([block.ridge for block in scored])
        states = self._auroc(by_block[chosen[self.folds, 0], np.arange(len(self.folds))])
        interval = states.interval()
        text_alone = self._auroc(text)
        over_text = states.lead_over(text_alone)
        beats_chance = p <= LEVEL and interval.value > 0.5
        best = BestBlock(
            layer=int(won[:, :, 0].sum(1).argmax()),
            auroc=interval.value,
            low=interval.low,
            high=interval.high,
            p=p,
            layers_by_fold=chosen[:, 0].tolist(),
            over_text=over_text,
            beats_chance=beats_chance,
            beats_text=beats_chance and over_text.low > 0,
        )
        baselines = DirectionBaselines(self._by_means(lengths[:, None]), text_alone.interval(), _middle(nested[1:]))
        layers = [block.aurocs for block in scored]
        return Direction(contrast, FOLDS, self.shuffles, self.is_grouped, layers, baselines, best)

    def text_scores(self, problems: Sequence[Problem]) -> Floats:
        """Gives held-out scores from the fragility predictor's TF-IDF model, trained on these labels."""
        inputs = Inputs.of(problems)
        scores = np.empty(len(problems))
        for fold in range(FOLDS):
            training = np.flatnonzero(self.folds != fold)
            held = np.flatnonzero(self.folds == fold)
            target = self.labels[training] - self.labels[training].mean()
            scores[held] = Linear.fit(inputs.rows(training), target, self.seed).predict(inputs.rows(held))
        return scores

    def _score(self, layer: int, states: Floats) -> _BlockScores:
        probe = FoldedProbe(states / spread_of(states), self._labellings, self.folds, _penalty(states))
        ridge = np.empty(len(states))
        won = np.zeros(self._pairs.shape)
        for fold in range(FOLDS):
            (scores,) = probe.held_out_scores([fold])
            ridge[self.folds == fold] = scores[0]
            won[fold] = wins(scores, self._fold_labels[fold])
        inner_won = np.zeros(self._pairs.shape)
        for one, other in combinations(range(FOLDS), 2):
            # A fit without two folds is an inner fold of each.
            scores_of_one, scores_of_other = probe.held_out_scores([one, other])
            inner_won[one] += wins(scores_of_other, self._fold_labels[other])
            inner_won[other] += wins(scores_of_one, self._fold_labels[one])
        shuffled = _middle(share_won(won.sum(0), self._pairs.sum(0))[1:])
        aurocs = BlockAurocs(layer, self._by_means(states), self._auroc(ridge).interval(), shuffled)
        return _BlockScores(aurocs, ridge, won, inner_won)

    def _by_means(self, features: Floats) -> Interval:
        probe = FoldedProbe(features, self.labels[None], self.folds, None)
        scores = np.empty(len(features))
        for fold in range(FOLDS):
            scores[self.folds == fold] = probe.held_out_scores([fold])[0][0]
        return self._auroc(scores).interval()

    def _auroc(self, scores: Floats) -> Auroc:
        return Auroc.of(scores, self.labels, self.folds, self.units)


def steering_vector(states: Floats, labels: Mask) -> Floats:
    """Gives the positives' mean less the negatives', at the states' mean norm."""
    difference = states[labels].mean(0) - states[~labels].mean(0)
    if not difference.any():
        raise GraftError("Both sides have the same mean state, so there is no direction. Check the run's prompt.")
    return np.asarray(difference / np.linalg.norm(difference) * np.linalg.norm(states, axis=1).mean())


def ridge_probe(states: Floats, labels: Mask) -> RidgeProbe:
    spread = spread_of(states)
    ridge = Ridge(_penalty(states)).fit(states / spread, labels.astype(float))
    return RidgeProbe((ridge.coef_ / spread).tolist(), float(ridge.intercept_))


def _penalty(states: Floats) -> float:
    """The width is a standardised state's mean squared norm, so this is a penalty of 1 on states of unit norm."""
    return float(states.shape[1])


def _middle(shuffled: Floats) -> Interval:
    low, high = np.quantile(shuffled, [0.025, 0.975]).tolist()
    return Interval(float(shuffled.mean()), low, high)
