"""Held-out predictions, scored beside the baselines."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.stats import rankdata

from graft.predictor.inputs import Fit, Inputs
from graft.stats.bootstrap import Floats
from graft.stats.correlation import comparable, cross_fitted, folds, linear_fit, spearman
from graft.stats.evaluation import Evaluation, RankerScore, RecallRange
from graft.stats.ranking import expected_hits
from graft.stats.table import Mask

BUDGET = 0.05


def held_out(fit: Fit, inputs: Inputs, target: Floats, seeds: Iterable[int]) -> Floats:
    """[seeds, problems]: each from a model that saw nothing of that problem, not even its words."""
    groups = np.unique([" ".join(text.lower().split()) for text in inputs.texts], return_inverse=True)[1]
    rows = []
    for seed in seeds:
        rows.append(np.empty(len(target)))
        for train, held in folds(groups, seed):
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
) -> Evaluation:
    """`others` are scored like `baselines`, but are not combined or partialled out."""
    usable = {name: values for name, values in baselines.items() if len(np.unique(values[np.isfinite(values)])) > 1}
    pairs = {name: (scores, target) for name, scores in {"frail_pi": predicted, **usable, **others}.items()}
    if usable:
        features = np.column_stack(list(usable.values()))
        combined = [cross_fitted(features, target, seed + i, for_ranking=True) for i in range(len(predicted))]
        pairs["all_baselines"] = np.array(combined), target
        pairs["frail_pi_partial"] = np.array([_beyond(features, row) for row in predicted]), _beyond(features, target)
    rows = []
    for name, (scores, against) in pairs.items():
        found = spearman(scores, against, seed)
        over = found.value / ceiling if found and ceiling else None
        caught = None if name == "frail_pi_partial" else recall(scores, fragile)
        rows.append(RankerScore(name, found, over, caught))
    reach = RecallRange(budget=BUDGET, random=BUDGET, oracle=recall(fragile.astype(float), fragile))
    unavailable = [name for name in baselines if name not in usable]
    return Evaluation(featuriser, len(target), int(fragile.sum()), len(predicted), ceiling, rows, reach, unavailable)


def _beyond(features: Floats, values: Floats) -> Floats:
    """The part of `values`' ranks that the features' ranks do not explain."""
    ranks = rankdata(values)
    return np.asarray(ranks - linear_fit(rankdata(features, axis=0, nan_policy="omit"), ranks, np.arange(len(ranks))))
