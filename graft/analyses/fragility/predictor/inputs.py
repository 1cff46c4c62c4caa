"""What a predictor reads, and what it promises."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from graft.analyses.fragility.predictor.terms import Corpus
from graft.messages import with_options
from graft.problems.traits import NUMBER
from graft.records import Problem
from graft.stats.arrays import Floats

_COUNTED = tuple(
    re.compile(pattern)
    for pattern in (
        r"\S+",
        NUMBER.pattern,
        r"[.?!](?:\s|$)",
        r"\b[A-Z][a-z]+",
        r"\d[./]\d|%",
        r"\\[a-zA-Z]+",
        r"(?i)\b(?:more|less|fewer|than|times|twice|half)\b",
        r"(?i)\b(?:he|she|they|his|her|their|them|it)\b",
    )
)


@dataclass(frozen=True)
class Inputs:
    texts: list[str]
    features: Floats  # [problems, features]
    corpus: Corpus
    places: NDArray[np.int_]  # of the texts, in the corpus

    @staticmethod
    def of(problems: Sequence[Problem], extra: Floats | None = None) -> "Inputs":
        """Neither the gold nor any twin is read."""
        cheap = np.array([_cheap(problem.question) for problem in problems])
        texts, features = list(map(with_options, problems)), cheap if extra is None else np.column_stack([cheap, extra])
        return Inputs(texts, features, Corpus(texts), np.arange(len(texts)))

    def rows(self, rows: NDArray[np.int_]) -> "Inputs":
        return Inputs([self.texts[row] for row in rows], self.features[rows], self.corpus, self.places[rows])


def _cheap(text: str) -> list[float]:
    digits = max((len(number.partition(".")[0]) for number in NUMBER.findall(text)), default=0)
    return [math.log1p(n) for n in (*(len(pattern.findall(text)) for pattern in _COUNTED), digits)]


@dataclass(frozen=True)
class Scaler:
    """To the training problems' mean and spread. An unknown value counts as average."""

    mean: list[float]
    spread: list[float]

    @staticmethod
    def fit(features: Floats) -> "Scaler":
        known = np.ma.masked_invalid(features)
        spread = known.std(0).filled(0)
        return Scaler(known.mean(0).filled(0).tolist(), np.where(spread > 1e-9, spread, 1).tolist())

    def __call__(self, features: Floats) -> Floats:
        return np.asarray(np.nan_to_num((features - self.mean) / self.spread).clip(-5, 5))


class Model(Protocol):
    def predict(self, inputs: Inputs) -> Floats:
        """CCD less the training problems' mean."""

    def save(self, folder: Path) -> dict[str, Any]:
        """What is JSON is returned, and any weights go in `folder`."""


Fit = Callable[[Inputs, Floats, int], Model]  # from inputs, centred targets and a seed
