"""Finds the pairs of one table that are worth comparing, in time that grows as the table does.

Rows that share a word or a whole cell fall in one block. A block that is too large is cut into runs of rows that sort
together, so a common word costs no more than a rare one. Each row is paired with those that share most with it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from simsearch import progress
from simsearch.matching.comparers import Points
from simsearch.matching.profiles import Profile
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks
from simsearch.numeric.pairs import distinct_pairs, with_each

HOPELESS_COSINE = 0.2  # of whole rows; where time counts, a candidate with less is not compared any further
_SMALLEST_BLOCK = 8
_SORTED_CHARACTERS = 8
_NEAREST_PLACES = 4
_PAIRS_AT_ONCE = 2_000_000


class Breadth(NamedTuple):
    trigrams: bool
    """Whether 3-grams make blocks too, which finds rows with a slip in every word."""
    work: int
    """How many pairs all blocks together may hold, unless the blocks are at their smallest."""
    candidates: int
    """For each row."""
    least_share: float
    """A candidate that shares less than this of what the row's best does is dropped before any sorting."""


THOROUGH = Breadth(trigrams=True, work=40_000_000, candidates=20, least_share=0.15)
QUICK = Breadth(trigrams=False, work=40_000_000, candidates=6, least_share=0.4)
GLANCE = Breadth(trigrams=False, work=10_000_000, candidates=10, least_share=0.3)


def candidate_pairs(profile: Profile, rows: Array, breadth: Breadth, *, quiet: bool = True) -> tuple[Array, Array]:
    """Pairs among some rows of a profile that has text. Each comes once, with the lower row first."""
    rows = _sorted_by_text(profile, rows)
    members = _blocks(_keys(profile, rows, breadth.trigrams), breadth.work)
    by_row = members.T.tocsr()
    pairs_in_blocks = max(int((np.diff(members.indptr).astype(np.int64) ** 2).sum()), 1)

    with progress.step("Finding candidates", len(rows), quiet=quiet) as advance:

        def find(span: slice) -> tuple[Array, Array]:
            first, second = _best(by_row[span] @ members, span.start, breadth.candidates, breadth.least_share)
            advance(span.stop - span.start)
            return rows[first], rows[second]

        found = parallel.run(find, blocks(len(rows), _PAIRS_AT_ONCE * len(rows) // pairs_in_blocks))
    found += [_nearest(each, rows) for each in profile.columns if isinstance(each, Points) and each.comparer.place]
    return distinct_pairs(*np.concatenate([np.zeros((2, 0), np.int64), *found], axis=1))


def chains(profile: Profile, rows: Array) -> tuple[Array, Array]:
    """Pairs that link up all the rows that have one cell, however many they are and whatever else they hold."""
    found = [np.zeros((2, 0), np.int64)]
    for column in profile.columns:
        filled = rows[column.present[rows]]
        ordered = filled[np.argsort(column.codes[filled], kind="stable")]
        equal = np.flatnonzero(np.diff(column.codes[ordered]) == 0)
        found.append(np.array([ordered[equal], ordered[equal + 1]]))
    return distinct_pairs(*np.concatenate(found, axis=1))


def _nearest(places: Points, rows: Array) -> tuple[Array, Array]:
    """The branches of one chain share all their words. Rows at one point are linked through the first of them."""
    from scipy.spatial import KDTree

    rows = rows[places.present[rows]]
    _, firsts, numbers = np.unique(places.codes[rows], return_index=True, return_inverse=True)
    if not len(firsts):
        return rows, rows
    points = places.points[rows[firsts]]
    nearest = KDTree(points).query(points, np.arange(min(_NEAREST_PLACES, len(points))) + 1)[1]
    return with_each(rows, rows[firsts][nearest[numbers]])


def _sorted_by_text(profile: Profile, rows: Array) -> Array:
    leading = profile.texts[profile.profiler.weights[profile.profiler.by_text].argmax()]
    beginnings = leading.distinct.astype(f"U{_SORTED_CHARACTERS}")[leading.codes[rows]]
    return rows[np.argsort(beginnings, kind="stable")]


def _keys(profile: Profile, rows: Array, trigrams: bool) -> Features:
    """Of shape (keys, rows): which rows have each word, each whole cell and perhaps each 3-gram."""
    kinds = [profile.marks.words[rows]]
    if trigrams:
        kinds.append(profile.marks.trigrams[rows])
    for column in profile.texts:
        codes = column.codes[rows]
        several_words = np.diff(column.marks.words.indptr)[codes] > 1
        bounds = np.append(0, np.cumsum(several_words)).astype(np.int32)
        cells = (np.ones(bounds[-1], np.float32), codes[several_words], bounds)
        kinds.append(sparse.csr_array(cells, (len(rows), len(column.distinct))))
    return sparse.vstack([kind.T.tocsr() for kind in kinds], format="csr")


def _blocks(keys: Features, work: int) -> Features:
    """Of shape (blocks, rows). A product of two entries is the rarity of the block's key."""
    keys = keys[np.flatnonzero(np.diff(keys.indptr) > 1)]
    sizes = np.diff(keys.indptr)
    largest = max(work // max(keys.nnz, 1), _SMALLEST_BLOCK)
    places = np.arange(keys.nnz, dtype=np.int32) - np.repeat(keys.indptr[:-1], sizes)
    bounds = np.append(np.flatnonzero(places % largest == 0), keys.nnz).astype(np.int32)
    weights = np.sqrt(np.log1p(keys.shape[1] / sizes), dtype=np.float32)
    return sparse.csr_array((np.repeat(weights, sizes), keys.indices, bounds), (len(bounds) - 1, keys.shape[1]))


def _best(shared: Features, start: int, most: int, least_share: float) -> tuple[Array, Array]:
    """From what some rows share with all, the best few pairs of each. The first of the rows is number `start`."""
    counts = np.diff(shared.indptr)
    first = np.repeat(np.arange(start, start + len(counts), dtype=np.int32), counts)
    shared.data[first == shared.indices] = 0
    filled = np.flatnonzero(counts)
    best = np.maximum.reduceat(shared.data, shared.indptr[filled])
    shares = shared.data / np.repeat(np.maximum(best, 1e-9), counts[filled])

    good = np.flatnonzero(shares >= least_share)
    good = good[np.argsort(first[good] + (1 - shares[good]) / np.float64(2), kind="stable")]
    first = first[good]
    leading = np.ones(len(good), bool)
    leading[most:] = first[most:] != first[:-most]
    return first[leading], shared.indices[good[leading]]
