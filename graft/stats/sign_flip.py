"""The exact paired test for cases that each hold several pairs."""

import numpy as np
from numpy.typing import NDArray


def sign_flip_p(differences: NDArray[np.int_]) -> float:
    """Returns the exact two-sided p of the sum of whole `differences`, if each was as likely to have the other sign.

    With differences of 1, 0 and -1 alone, this is McNemar's test.
    """
    sizes = np.abs(differences[differences != 0])
    chances = np.ones(1)  # of each total that the positive differences can have
    for size in sizes:
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    sums = 2 * np.arange(len(chances)) - sizes.sum()
    return min(1.0, float(chances[np.abs(sums) >= abs(differences.sum())].sum()))
