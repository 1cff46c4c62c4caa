"""Held-out predictions, scored beside the baselines."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.stats import rankdata

from graft.analyses.fragility.predictor.inputs import Fit, Inputs
from graft.analyses.fragility.predictor.scores import Evaluation, RankerScore, RecallRange
from graft.stats.arrays import Floats, Mask
from graft.stats.bootstrap import Interval
from graft.stats.correlation import comparable, cross_fitted, folds, linear_fit, pearson, spearman
from graft.stats.ranking import expected_hits

_WIDER = 2**0.5
BUDGET = 0.05
BEYOND = "frail_pi_beyond_reroll"


def held_out(fit: Fit, inputs: Inputs, target: Floats, seeds: Iterable[int]) -> Floats:
    """[seeds, problems]: each from a model that saw nothing of that problem, not even its words.

    A problem whose target is NaN is only predicted.
    """
    groups = np.unique([" ".join(text.lower().split()) for text in inputs.texts], return_inverse=True)[1]
    rows = []
    for seed in seeds:
        rows.append(np.empty(len(target)))
        for train, held in folds(groups, seed):
            train = train[np.isfinite(target[train])]
            model = fit(inputs.rows(train), target[train] - target[train].mean(), seed)
            rows[-1][held] = comparable(model.predict(inputs.rows(held)))
    return np.array(rows)


def recall(scores: Floats, fragile: Mask) -> float | None:
    """The share of fragile problems in the top 5% by each row of `scores`, over random tie-breaks."""
    if not fragile.any():
        return None
    ranks = rankdata(np.where(np.isfinite(scores), scores, -np.inf), "dense", axis=-1).reshape(-1, len(fragile))
    return float(np.mean([expected_hits(row, fragile, BUDGET * len(fragile)) for row in ranks]) / fragile.sum())


def evaluate(
    predicted: Floats,
    target: Floats,
    baselines: Mapping[str, Floats],
    others: Mapping[str, Floats],
    fragile: Mask,
    ceiling: float | None,
    seed: int,
    featuriser: str,
    beyond: tuple[Floats, Floats] | None = None,
) -> Evaluation:
    """`others` are scored like `baselines`, but are not combined or partialled out.

    `beyond` has the predictions of CCD less the original's own miss rate, and that difference.
    """
    usable = {name: values for name, values in baselines.items() if len(np.unique(values[np.isfinite(values)])) > 1}
    pairs = {name: (scores, target) for name, scores in {"frail_pi": predicted, **usable, **others}.items()}
    if usable:
        features = np.column_stack(list(usable.values()))
        combined = [cross_fitted(features, target, seed + i, for_ranking=True) for i in range(len(predicted))]
        pairs["all_baselines"] = np.array(combined), target
        pairs["frail_pi_partial"] = np.array([_beyond(features, row) for row in predicted]), _beyond(features, target)
    rows = []
    for name, (scores, against) in pairs.items():
        found = (learnt if scores.ndim > 1 else spearman)(scores, against, seed)
        over = found.value / ceiling if found and ceiling else None
        caught = None if name == "frail_pi_partial" else recall(scores, fragile)
        rows.append(RankerScore(name, found, over, caught, *_spread(scores, against)))
    if beyond:
        rows.append(RankerScore(BEYOND, learnt(*beyond, seed), None, None, *_spread(*beyond)))
    reach = RecallRange(budget=BUDGET, random=BUDGET, oracle=recall(fragile.astype(float), fragile))
    unavailable = [name for name in baselines if name not in usable]
    return Evaluation(featuriser, len(target), int(fragile.sum()), len(predicted), ceiling, rows, reach, unavailable)


def learnt(scores: Floats, target: Floats, seed: int) -> Interval | None:
    """With room for the training's own luck, which resampling fixed predictions leaves out.

    Where there is nothing to learn, each pair of problems counts twice: once as each trains the other's model.
    """
    if not (found := spearman(scores, target, seed)):
        return None
    low, high = (float(np.clip(found.value + _WIDER * (end - found.value), -1, 1)) for end in (found.low, found.high))
    return Interval(found.value, low, high)


def _spread(scores: Floats, target: Floats) -> tuple[list[float] | None, float | None]:
    known = np.isfinite(target)
    each = pearson(rankdata(scores[..., known], axis=-1), rankdata(target[known]))
    if scores.ndim == 1 or not np.isfinite(each).all():
        return None, None
    return each.tolist(), float(each.std(ddof=1)) if len(each) > 1 else None


def _beyond(features: Floats, values: Floats) -> Floats:
    """The part of `values`' ranks that the features' ranks do not explain."""
    ranks = rankdata(values)
    return np.asarray(ranks - linear_fit(rankdata(features, axis=0, nan_policy="omit"), ranks, np.arange(len(ranks))))
