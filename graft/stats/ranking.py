"""What the top of a ranking holds."""

import numpy as np
from numpy.typing import NDArray

from graft.stats.arrays import Mask


def expected_hits(scores: NDArray[np.int_], targets: Mask, budget: float) -> float:
    """Targets among the `budget` highest scores, with ties broken at random."""
    sizes, hits = np.bincount(scores)[::-1], np.bincount(scores, targets)[::-1]
    return float(np.interp(budget, [0, *sizes.cumsum()], [0, *hits.cumsum()]))
