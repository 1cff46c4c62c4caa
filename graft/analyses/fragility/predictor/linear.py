"""TF-IDF, SVD and ridge regression, which come to one weight a term."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import RidgeCV
from sklearn.utils.extmath import randomized_svd

from graft.analyses.fragility.predictor.inputs import Inputs, Scaler
from graft.analyses.fragility.predictor.terms import counter
from graft.stats.arrays import Floats

_COMPONENTS = 100
_MOST_ROWS = 10_000  # that the axes are found from; the regression reads every row


@dataclass(frozen=True)
class Linear:
    terms: list[str]
    idf: list[float]
    term_weights: list[float]
    scaler: Scaler
    feature_weights: list[float]
    bias: float

    @staticmethod
    def fit(inputs: Inputs, target: Floats, seed: int) -> "Linear":
        (counts, terms), scaler = inputs.corpus.counts(inputs.places), Scaler.fit(inputs.features)
        weigher = TfidfTransformer(sublinear_tf=True)
        counts = some = weigher.fit_transform(counts)
        if len(target) > _MOST_ROWS:
            some = counts[np.random.default_rng(seed).choice(len(target), _MOST_ROWS, replace=False)]
        axes = randomized_svd(some, min(_COMPONENTS, *some.shape), random_state=seed)[2].T
        components = counts @ axes
        # One scale for all the components, so that the minor ones stay minor.
        scale = max(np.sqrt(components.var(0).mean()), 1e-6)
        axes /= scale
        components /= scale
        ridge = RidgeCV(np.logspace(0, 5, 11)).fit(np.column_stack([components, scaler(inputs.features)]), target)
        text, features = np.split(ridge.coef_, [axes.shape[1]])
        return Linear(
            terms, weigher.idf_.tolist(), (axes @ text).tolist(), scaler, features.tolist(), float(ridge.intercept_)
        )

    def predict(self, inputs: Inputs) -> Floats:
        weigher = TfidfTransformer(sublinear_tf=True)
        weigher.idf_ = np.array(self.idf)
        text = weigher.transform(counter(vocabulary=self.terms).transform(inputs.texts)) @ np.array(self.term_weights)
        return np.asarray(text + self.scaler(inputs.features) @ self.feature_weights + self.bias)

    def save(self, folder: Path) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def load(saved: dict[str, Any], folder: Path) -> "Linear":
        return Linear(**{**saved, "scaler": Scaler(**saved["scaler"])})
