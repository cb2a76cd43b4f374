"""BM25's inverted index, and a search of it that skips what cannot win: MaxScore (Turtle and Flood, 1995)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simsearch.numeric.arrays import Array, Features, first_of_each

_ROUNDING = 1e-5  # sums in another order differ by less than this share
_SHORT_LIST = 8000  # rows, which cost less to read than to decide on
_COMMON_SHARE = 1 / 32  # of the rows: a longer list is also held with a place for every row, to look rows up in


class Term(NamedTuple):
    """A stem's list, as one query reads it."""

    most: float
    """The most that it adds to any row."""
    weight: float
    rows: Array
    impacts: Array
    by_row: Array | None

    def at(self, rows: Array) -> Array:
        """What it adds to each of some rows. Their type must be the list's own, or NumPy would copy the list."""
        if self.by_row is None:
            places = self.rows.searchsorted(rows)
            added = self.impacts.take(places, mode="clip")
            added[self.rows.take(places, mode="clip") != rows] = 0
        else:
            added = self.by_row.take(rows)
        added *= self.weight
        return added


@dataclass(frozen=True, eq=False)
class WordLists:
    """For each stem, the rows that have it in ascending order, with its saturated count in each."""

    count: int
    keys: Array
    """The stems' hashes, ascending."""
    starts: Array
    rows: Array
    impacts: Array
    highest: Array
    """Of each list's impacts."""
    _by_row: dict[int, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, keys: Array, impacts: Features) -> "WordLists":
        """From a sparse matrix of shape (rows, stems)."""
        lists = impacts.tocsc()
        highest = lists.max(axis=0).toarray().ravel()
        return cls(lists.shape[0], keys, lists.indptr, lists.indices.astype(np.int32, copy=False), lists.data, highest)

    def weights_by_place(self, keys: Array, weights: list[float]) -> dict[int, float]:
        """Of those stems that are here."""
        places = self.keys.searchsorted(keys)
        found = zip(places.tolist(), weights, (self.keys.take(places, mode="clip") == keys).tolist(), strict=True)
        return {place: weight for place, weight, is_here in found if is_here}

    def terms(self, weights: dict[int, float]) -> list[Term]:
        """The lists at some places, less any that no row is in."""
        terms = []
        for place, weight in weights.items():
            if most := weight * self.highest.item(place):
                own = slice(self.starts.item(place), self.starts.item(place + 1))
                is_common = own.stop - own.start > max(_COMMON_SHARE * self.count, _SHORT_LIST)
                by_row = self._spread(place, own) if is_common else None
                terms.append(Term(most, weight, self.rows[own], self.impacts[own], by_row))
        return terms

    def _spread(self, place: int, own: slice) -> Array | None:
        if place not in self._by_row and len(self._by_row) < 1 / _COMMON_SHARE:
            impacts = np.zeros(self.count, np.float32)
            impacts[self.rows[own]] = self.impacts[own]
            self._by_row[place] = impacts
        return self._by_row.get(place)


def sums(terms: list[Term], count: int, rows: Array | None = None) -> Array:
    """The scores of some rows, or of all `count`."""
    scores = np.zeros(count if rows is None else len(rows), np.float32)
    if rows is None:
        for term in terms:
            np.add.at(scores, term.rows, term.impacts * term.weight)
        return scores
    rows = rows.astype(np.int32, copy=False)
    for term in terms:
        scores += term.at(rows)
    return scores


def best_rows(terms: list[Term], k: int, allowed: Array | None) -> tuple[Array, Array]:
    """(the k allowed rows with the highest sums and any that tie, ascending; the sums). Fewer if fewer have a term.

    The short lists are read whole. Of the others, from the weightiest down, a row is taken up only if the lists still
    unread could lift it to the k-th score, and a row that was met is dropped as soon as they cannot.
    """
    rows, scores = _read([term for term in terms if len(term.rows) <= _SHORT_LIST], allowed)
    long = sorted((term for term in terms if len(term.rows) > _SHORT_LIST), key=lambda term: -term.most)
    unread = sum(term.most for term in long)
    needed = _kth(scores, k)
    for term in long:
        rows, scores = _reaching(rows, scores, needed - unread)
        scores += term.at(rows)
        needed = max(needed, _kth(scores, k))
        if unread >= needed:
            rest = unread - term.most
            new_rows, new_scores = _reaching(term.rows, term.impacts * term.weight, needed - rest, allowed)
            needed = max(needed, _kth(new_scores, k))
            new_rows, new_scores = _reaching(new_rows, new_scores, needed - rest)
            rows, scores = reduced_by_row(np.maximum, [rows, new_rows], np.concatenate([scores, new_scores]))
        unread -= term.most
    return _reaching(rows, scores, max(needed, _kth(scores, k)))


def _read(terms: list[Term], allowed: Array | None) -> tuple[Array, Array]:
    if not terms:
        return np.zeros(0, np.int32), np.zeros(0, np.float32)
    rows, scores = reduced_by_row(
        np.add, [term.rows for term in terms], np.concatenate([term.impacts * term.weight for term in terms])
    )
    return _reaching(rows, scores, 0, allowed)


def _reaching(rows: Array, scores: Array, least: float, allowed: Array | None = None) -> tuple[Array, Array]:
    if least <= 0 and allowed is None:
        return rows, scores
    kept = (scores >= least).nonzero()[0]
    if allowed is not None:
        kept = kept[allowed.take(rows.take(kept))]
    return rows.take(kept), scores.take(kept)


def reduced_by_row(reduction: np.ufunc, lists: Sequence[Array], scores: Array) -> tuple[Array, Array]:
    """(the distinct rows of some ascending lists, one score for each). A stable sort only has to merge the lists."""
    rows = np.concatenate(lists)
    if len(rows) > len(lists[-1]):
        order = rows.argsort(kind="stable")
        rows = rows.take(order)
        scores = scores.take(order)
    starts = first_of_each(rows).nonzero()[0]
    return (rows, scores) if len(starts) == len(rows) else (rows.take(starts), reduction.reduceat(scores, starts))


def _kth(scores: Array, k: int) -> float:
    """Just under the k-th highest, or 0 if there are fewer."""
    if len(scores) < k:
        return 0.0
    scores = scores.copy()
    scores.partition(-k)
    return float(scores.item(-k) * (1 - _ROUNDING))
