"""TF-IDF, SVD and ridge regression, which come to one weight a term."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.utils.extmath import randomized_svd

from graft.predictor.inputs import Inputs, Scaler
from graft.problems.traits import NUMBER
from graft.stats.bootstrap import Floats

_COMPONENTS = 100


def _vectoriser(**options: Any) -> TfidfVectorizer:
    def prepared(text: str) -> str:
        return "^ " + NUMBER.sub(" 0 ", text.lower())  # the mark keeps the vocabulary from being empty

    return TfidfVectorizer(
        preprocessor=prepared, token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True, **options
    )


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
        vectoriser, scaler = _vectoriser(min_df=2, max_features=50_000), Scaler.fit(inputs.features)
        counts = vectoriser.fit_transform(inputs.texts)
        axes = randomized_svd(counts, min(_COMPONENTS, *counts.shape), random_state=seed)[2].T
        # One scale for all the components, so that the minor ones stay minor.
        axes /= max(np.sqrt((counts @ axes).var(0).mean()), 1e-6)
        ridge = RidgeCV(np.logspace(0, 5, 11)).fit(np.column_stack([counts @ axes, scaler(inputs.features)]), target)
        text, features = np.split(ridge.coef_, [axes.shape[1]])
        terms = vectoriser.get_feature_names_out().tolist()
        return Linear(
            terms, vectoriser.idf_.tolist(), (axes @ text).tolist(), scaler, features.tolist(), float(ridge.intercept_)
        )

    def predict(self, inputs: Inputs) -> Floats:
        vectoriser = _vectoriser(vocabulary=self.terms)
        vectoriser.idf_ = np.array(self.idf)
        text = vectoriser.transform(inputs.texts) @ np.array(self.term_weights)
        return np.asarray(text + self.scaler(inputs.features) @ self.feature_weights + self.bias)

    def save(self, folder: Path) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def load(saved: dict[str, Any], folder: Path) -> "Linear":
        return Linear(**{**saved, "scaler": Scaler(**saved["scaler"])})
