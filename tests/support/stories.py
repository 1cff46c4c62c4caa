"""Texts of made-up words, of which no two are siblings."""

import numpy as np


def stories(count, seed=0, words=8):
    letters = np.random.default_rng(seed).choice(list("abcdefghijklmnop"), (count, words, 3))
    return [" ".join(map("".join, story)) for story in letters]
