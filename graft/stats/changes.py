"""Which problems' success rates have fallen, or risen, over a series of visits."""

import numpy as np
import scipy  # which loads its slow modules on first use

from graft.stats.arrays import Floats, Mask
from graft.stats.proportions import ALPHA
from graft.stats.rate_prior import Counts

BLOCK = 3  # visits
_AT_ONCE = 10_000  # problems, which bounds the memory


def fall_p_values(starts: Counts, hits: Counts, samples: Counts) -> Floats:
    """Gives each problem's p that its share of `hits` has fallen, or NaN if it has fewer than six visits.

    Problem `i` has the visits from `starts[i]` up to `starts[i + 1]`, in order. Its last three are compared with every
    earlier three in a row by Fisher's one-sided exact test, and the least p is multiplied by their number.
    """
    found = np.empty(len(starts) - 1)
    for first in range(0, len(found), _AT_ONCE):
        some = starts[first : first + _AT_ONCE + 1]
        span = slice(some[0], some[-1])
        found[first : first + _AT_ONCE] = _fall_p_values(some - some[0], hits[span], samples[span])
    return found


def _fall_p_values(starts: Counts, hits: Counts, samples: Counts) -> Floats:
    blocks = np.maximum(np.diff(starts) - 2 * BLOCK + 1, 0)
    tested = np.flatnonzero(blocks)
    found = np.full(len(blocks), np.nan)
    if not len(tested):
        return found
    blocks = blocks[tested]
    first_block = blocks.cumsum() - blocks
    earlier = np.arange(blocks.sum()) + np.repeat(starts[tested] - first_block, blocks)
    last = starts[tested + 1] - BLOCK

    # Blocks have few distinct counts, so each pair of them is tested once.
    base = BLOCK * int(samples.max()) + 1
    codes, kind = np.unique(_block_sums(samples) * base + _block_sums(hits), return_inverse=True)
    pairs, pair = np.unique(kind[earlier] * len(codes) + np.repeat(kind[last], blocks), return_inverse=True)
    samples_before, hits_before = np.divmod(codes[pairs // len(codes)], base)
    samples_after, hits_after = np.divmod(codes[pairs % len(codes)], base)
    p = scipy.stats.hypergeom.cdf(hits_after, samples_before + samples_after, hits_before + hits_after, samples_after)

    found[tested] = np.minimum(np.minimum.reduceat(p[pair], first_block) * blocks, 1)
    return found


def discoveries(p_values: Floats) -> Mask:
    """Marks the tests that pass at a false discovery rate of 5%, by Benjamini and Hochberg. NaN stands for no test."""
    ranked = np.sort(p_values[~np.isnan(p_values)])
    passing = ranked[ranked * len(ranked) <= ALPHA * np.arange(1, len(ranked) + 1)]
    return np.asarray(p_values <= passing.max(initial=-1))


def _block_sums(values: Counts) -> Counts:
    """Gives the sum of the block that begins at each visit."""
    totals = np.concatenate([[0], values.cumsum()])
    return np.asarray(totals[BLOCK:] - totals[:-BLOCK])
