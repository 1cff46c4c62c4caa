"""Texts as counts of words and pairs of words."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer

from graft.problems.traits import NUMBER

_FEWEST_TEXTS, _MOST_TERMS = 2, 50_000


def counter(**options: Any) -> CountVectorizer:
    def prepared(text: str) -> str:
        return "^ " + NUMBER.sub(" 0 ", text.lower())  # the mark keeps the vocabulary from being empty

    return CountVectorizer(
        preprocessor=prepared, token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), dtype=np.float64, **options
    )


class Corpus:
    """Counted once for every fold of every seed."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts

    @cached_property
    def _counted(self) -> tuple[Any, NDArray[np.object_]]:
        vectoriser = counter(min_df=_FEWEST_TEXTS)
        return vectoriser.fit_transform(self.texts), vectoriser.get_feature_names_out()

    def counts(self, rows: NDArray[np.int_]) -> tuple[Any, list[str]]:
        """A sparse [rows, terms], and those terms, chosen as if there were no other texts."""
        counts, terms = self._counted
        counts = counts[rows]
        kept = np.flatnonzero(np.bincount(counts.indices) >= _FEWEST_TEXTS)
        kept = np.sort(kept[(-np.bincount(counts.indices, counts.data)[kept]).argsort()[:_MOST_TERMS]])
        return counts[:, kept], terms[kept].tolist()
