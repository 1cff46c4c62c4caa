"""Siblings: problems whose texts are nearly equal once numbers are masked.

rensa's MinHash proposes pairs, so time and memory grow with the number of problems and not with its square.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from graft.records import Problem

Shingles = NDArray[np.uint32]  # sorted hashes of a text's pairs of words
Rows = NDArray[np.int_]

SIMILARITY = 0.4  # the Jaccard index of two siblings' shingles, at the least
_MOST_SHINGLES = 256  # a longer text keeps its lowest hashes, which are the same sample in every text
_BANDS, _BAND_WIDTH = 64, 2  # siblings share a band with a chance above 0.9999
_NEIGHBOURS = 2  # in its band's bucket, that a text is compared with
_SLACK = 0.15  # how far MinHash's estimate may fall below the true index: over 3 standard errors
_FEWEST_FOR_BOILERPLATE = 20  # texts
_PHRASE = 5  # shingles: so few are a turn of speech, such as "how many", and no text of their own
_NEAREST = 3  # texts that `nearest_pairs` keeps for each
_BATCH = 4096
# Saved vectors hold shingles, so a change to either pattern would hide their siblings.
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[-+*/=<>^]")


def shingles(text: str) -> Shingles:
    """Hashes the text's pairs of words. The hashes are the same in every process and release."""
    words = ["^", *_WORD.findall(text.casefold()), "$"]
    hashes = {zlib.crc32(f"{first} {second}".encode()) for first, second in pairwise(words)}
    return np.array(sorted(hashes)[:_MOST_SHINGLES], np.uint32)


def masked_shingles(problem: Problem) -> Shingles:
    text = " ".join([problem.question, *(problem.options or ())])
    return shingles(_NUMBER.sub(" 0 ", text))


def sibling_groups(problems: Sequence[Problem], others: Sequence[Shingles] = ()) -> Rows:
    """Numbers the groups of `problems` and then of `others`, from 0.

    A group holds a problem's siblings, their siblings and so on, and their twins.
    """
    rows = {problem.id: row for row, problem in enumerate(problems) if problem.twin_of is None}
    twins = [(row, rows[problem.twin_of]) for row, problem in enumerate(problems) if problem.twin_of in rows]
    return near_duplicate_groups([*map(masked_shingles, problems), *others], SIMILARITY, twins)


def near_duplicate_groups(texts: Sequence[Shingles], similarity: float, links: Sequence[tuple[int, int]] = ()) -> Rows:
    """Numbers the groups that near-duplicates and `links` join. They depend on neither the texts' order nor repeats."""
    if not texts:
        return np.empty(0, int)
    distinct = sorted({text.tobytes() for text in texts})
    places = {text: place for place, text in enumerate(distinct)}
    place_of = np.array([places[text.tobytes()] for text in texts])
    kept = _without_boilerplate([np.frombuffer(text, np.uint32) for text in distinct])
    signatures = _signatures(kept)
    groups = _joined(np.arange(len(kept)), place_of[np.array(links, int).reshape(-1, 2)])
    for pairs in _candidates(signatures):
        pairs = pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]
        estimates = (signatures[pairs[:, 0]] == signatures[pairs[:, 1]]).mean(1)
        likely = pairs[estimates >= similarity - _SLACK]
        is_similar = np.array([_jaccard(kept[a], kept[b]) >= similarity for a, b in likely.tolist()], bool)
        groups = _joined(groups, likely[is_similar])
    return groups[place_of]


def nearest_pairs(texts: list[Shingles], blocks: Rows, similarity: float) -> Iterator[tuple[int, int]]:
    """Pairs each text with the few of its own block that seem most like it, and about as alike as `similarity`."""
    signatures = _signatures(_without_boilerplate(texts))
    sketches = signatures.astype(np.uint8)  # one byte of each hash estimates nearly as well, and stays in the cache
    partners = np.full((len(texts), _NEAREST), -1)
    scores = np.full(partners.shape, similarity * signatures.shape[1] - 1)
    # With its block mixed into every hash, a text shares a bucket only within that block.
    signatures ^= blocks.astype(np.uint32)[:, None]
    for pairs in _candidates(signatures):
        pairs = pairs[blocks[pairs[:, 0]] == blocks[pairs[:, 1]]]
        agreeing = (sketches[pairs[:, 0]] == sketches[pairs[:, 1]]).sum(1)
        for one, other in (pairs.T, pairs.T[::-1]):
            worst = scores[one].argmin(1)
            is_better = (agreeing > scores[one, worst]) & (partners[one] != other[:, None]).all(1)
            places = one[is_better], worst[is_better]
            partners[places], scores[places] = other[is_better], agreeing[is_better]
    for text, nearest in enumerate(partners):
        for partner in nearest[nearest >= 0].tolist():
            if text < partner or text not in partners[partner]:
                yield text, partner


def _without_boilerplate(texts: list[Shingles]) -> list[Shingles]:
    """Drops what most texts share, such as an instruction, which would make them all siblings."""
    if len(texts) < _FEWEST_FOR_BOILERPLATE:
        return texts
    sample = texts[:: len(texts) // _BATCH + 1]
    hashes, counts = np.unique(np.concatenate(sample), return_counts=True)
    common = hashes[counts > len(sample) / 2]
    if len(common) <= _PHRASE:
        return texts
    own_parts = (text[common.take(common.searchsorted(text), mode="clip") != text] for text in texts)
    # Where little else is left, what they share is no instruction but the problem itself.
    return [own if len(own) > _PHRASE else text for own, text in zip(own_parts, texts, strict=True)]


def _signatures(texts: Sequence[Shingles]) -> NDArray[np.uint32]:
    signatures = np.empty((len(texts), _BANDS * _BAND_WIDTH), np.uint32)
    for start in range(0, len(texts), _BATCH):
        tokens = [list(map(str, text.tolist())) for text in texts[start : start + _BATCH]]
        sketches = RMinHash.from_token_sets(tokens, num_perm=signatures.shape[1], seed=0)
        signatures[start : start + _BATCH] = [sketch.digest() for sketch in sketches]
    return signatures


def _candidates(signatures: NDArray[np.uint32]) -> Iterator[Rows]:
    """Yields [pairs, 2] of texts that agree on a whole band. No text is twice in one column.

    An index would give every pair of a bucket, which is quadratic where thousands of texts share a phrase. So a bucket
    is sorted by the next band, which brings the most alike together, and only neighbours are paired.
    """
    bands = signatures.view(np.uint64)
    for band in range(_BANDS):
        order = np.lexsort((bands[:, band - 1], bands[:, band]))
        buckets = bands[order, band]
        for step in range(1, _NEIGHBOURS + 1):
            yield np.column_stack([order[:-step], order[step:]])[buckets[:-step] == buckets[step:]]


def _jaccard(one: Shingles, other: Shingles) -> float:
    shared = len(set(one.tolist()).intersection(other.tolist()))
    return shared / (len(one) + len(other) - shared)


def _joined(groups: Rows, pairs: Rows) -> Rows:
    """Renumbers the groups, with those of each pair of rows made one."""
    if not len(pairs):
        return groups
    size = groups.max() + 1
    graph = coo_array((np.ones(len(pairs)), tuple(groups[pairs].T)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1][groups], int)
