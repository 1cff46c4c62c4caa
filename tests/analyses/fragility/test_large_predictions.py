"""The predictor's linear-time parts give what the libraries' own would."""

import numpy as np
import pytest

from graft.analyses.fragility.predictor import linear, terms
from graft.analyses.fragility.predictor.inputs import Inputs
from graft.records import Problem
from graft.stats.correlation import spearman

RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(list("abcdefghijklmnopqrst"), 8)) + " unless" * (row % 2) for row in range(60)]


@pytest.mark.parametrize("most", [30, 50_000])
def test_a_fold_has_the_terms_of_its_own_texts(monkeypatch, most):
    monkeypatch.setattr(terms, "_MOST_TERMS", most)
    alone = terms.counter(min_df=2, max_features=most)
    expected = alone.fit_transform(TEXTS[20:])
    counts, names = terms.Corpus(TEXTS).counts(np.arange(20, 60))
    assert names == alone.get_feature_names_out().tolist() and not (counts != expected).nnz


def test_axes_from_a_sample_still_find_the_signal(monkeypatch):
    monkeypatch.setattr(linear, "_MOST_ROWS", 20)
    inputs, target = Inputs.of([Problem("", text, "") for text in TEXTS]), np.arange(60) % 2 - 0.5
    blind = Inputs(inputs.texts, np.zeros((60, 1)), inputs.corpus, inputs.places)
    model = linear.Linear.fit(blind.rows(np.arange(40)), target[:40], 0)
    assert spearman(model.predict(blind.rows(np.arange(40, 60))), target[40:]).value > 0.5
