"""What n samples of each problem leave open about pass@k, for k above n."""

import numpy as np
import scipy  # which loads its slow modules on first use
from scipy.special import betaincinv

from graft.stats.proportions import ALPHA
from graft.stats.rate_prior import RATES, Counts, binomial_chances

_LOWEST_COUNTS = 4  # problems with more right samples than these say next to nothing of the unsolved ones


def pass_at_k_range(right: Counts, samples: int, k: int) -> tuple[float, float]:
    """Gives the least and greatest pass@k under any spread of rates that the counts allow, at 95%.

    It assumes no shape. A spread is allowed if it keeps the share of each low count within that share's exact interval.
    """
    counts = np.arange(min(samples, _LOWEST_COUNTS))
    seen = np.bincount(right, minlength=samples)[counts]
    others = len(right) - seen
    tail = ALPHA / 2 / len(counts)
    least = np.where(seen > 0, betaincinv(np.maximum(seen, 1), others + 1, tail), 0.0)
    most = np.where(others > 0, betaincinv(seen + 1, np.maximum(others, 1), 1 - tail), 1.0)
    allowed = [
        scipy.optimize.LinearConstraint(binomial_chances(counts, samples), least, most),
        scipy.optimize.LinearConstraint(np.ones(len(RATES)), 1, 1),
    ]
    solved = 1 - (1 - RATES) ** k
    lowest = scipy.optimize.milp(solved, constraints=allowed)
    highest = scipy.optimize.milp(-solved, constraints=allowed)
    if not (lowest.success and highest.success):  # independent samples cannot give these counts
        return float(1 - most[0]), 1.0
    return max(float(lowest.fun), 0.0), min(float(-highest.fun), 1.0)
