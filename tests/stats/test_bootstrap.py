import numpy as np
import pytest
from scipy import stats

from graft.stats import bootstrap


def test_the_bootstrap_matches_scipy():
    values = np.random.default_rng(0).integers(0, 7, 300) / 6
    want = stats.bootstrap((values,), np.mean, method="percentile", random_state=0).confidence_interval
    found = bootstrap.mean(values)
    assert (found.low, found.high) == pytest.approx(tuple(want), abs=0.004) and found == bootstrap.mean(values)
