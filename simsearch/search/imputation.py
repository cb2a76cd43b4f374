"""Multiple hot-deck imputation (Rubin, 1987), for a question that leaves cells empty.

A vote and an interval are calibrated on whole rows. A query whose gap is filled with a mean lands among items that
agree with each other, and would get as confident an answer as any. So it is completed many times over, with the cells
of the items most like it in the columns that it gives. The completions disagree as far as the missing cells matter.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from simsearch.answers.labels import as_values
from simsearch.encoders.costly import features_column
from simsearch.encoders.gaps import warn_of_unknown
from simsearch.index.ranking import Found
from simsearch.numeric.arrays import Array, blocks, cached, factorize, not_none
from simsearch.search.pipeline import search_by
from simsearch.search.request import Request
from simsearch.search.routing import Mode, column_state, route
from simsearch.search.unknown import unknown_categories
from simsearch.storage.state import State
from simsearch.tables import Schema, Table
from simsearch.tables.blanks import filled_cells, has_gaps

_DONORS = 5000  # items sampled to donate their cells
_COMPLETIONS = 20
_BLOCK_QUERIES = 200
_COMMON_SHARE = 0.05  # of the items: a gap or a new value as common as this is one that the model has met
_MOSTLY = 0.5
_SIGNIFICANT = 3.3  # standard errors, for p < 0.001
_TOP_LABELS = 20


@dataclass(frozen=True, eq=False)
class _Donors:
    items: State
    informative_gaps: Array
    """For each feature, whether an empty cell is informative (missing not at random), and so is not to be filled."""
    often_new: frozenset[str]
    """The categories in which a new value is usual, such as names."""


@dataclass(frozen=True, eq=False)
class Completions:
    """Each query with missing cells several times in a row, with those cells taken from one donor after another."""

    rows: Array
    """Of those queries."""
    has_unknown_category: Array
    """Marks, among all the queries, those in which one is replaced."""
    _queries: Table
    _missing: Array
    _donors: State
    _nearest_donors: Array
    """Positions among the donors, of shape (rows, count)."""

    @classmethod
    def of(cls, state: State, queries: Table) -> "Completions | None":
        """None if no cell is missing. An unknown category counts as missing, with a warning."""
        schema = state.ranker.schema
        unknown = unknown_categories(state, queries)
        if not unknown and not has_gaps(queries, schema):
            return None
        warn_of_unknown(queries, unknown)
        donors = cached(state.cache, "donors", lambda: _donors(state))
        given = filled_cells(queries, schema.features)
        missing = ~given & ~donors.informative_gaps
        for name in unknown.keys() - donors.often_new:
            missing[:, schema.features.index(name)] |= unknown[name]
        missing[~given.any(axis=1)] = False  # an empty query gets no answer
        rows = np.flatnonzero(missing.any(axis=1))
        if not len(rows):
            return None
        asked = queries.take(rows)
        request = Request(_COMPLETIONS)
        # The plain distance passes over empty cells, and an unknown category is equally far from every item.
        nearest = search_by(route(donors.items, asked, Mode.COLUMNS, request), donors.items, asked, request).positions
        has_unknown_category = np.asarray((missing & given).any(axis=1))
        return cls(rows, has_unknown_category, queries, missing, donors.items, nearest)

    @property
    def count(self) -> int:
        """How many each query has."""
        return int(self._nearest_donors.shape[1])

    def blocks(self) -> Iterator[tuple[Array, Table]]:
        """Some completions at a time, each with its query's row."""
        for block in blocks(len(self.rows), _BLOCK_QUERIES):
            rows = self.rows[block].repeat(self.count)
            donated = self._donors.table(self._nearest_donors[block].ravel())
            yield rows, _filled(self._queries.take(rows), donated, self._missing[rows], self._donors.ranker.schema)


def _filled(own: Table, donated: Table, missing: Array, schema: Schema) -> Table:
    cells = {name: mask for name, mask in zip(schema.features, missing.T, strict=True) if mask.any()}
    filled = own.updated(donated, cells)
    # That drops the costly encodings of the changed columns. The donors have theirs, so none need be made again.
    encodings = {features_column(name): mask for name, mask in cells.items()}
    return replace(filled, others={**own.updated(donated, encodings).others, **filled.others})


def pooled(found: Found, count: int) -> Found:
    """One list of hits for each query: round robin, each completion adds its best hit that is not yet in it."""
    scores, positions = (each.reshape(-1, count, each.shape[1]) for each in found)
    queries, _, depth = positions.shape
    chosen = np.empty((queries, depth), positions.dtype)
    for place in range(depth):
        offered = positions[:, place % count, : place + 1]
        is_new = (offered[:, :, None] != chosen[:, None, :place]).all(axis=2)
        chosen[:, place] = offered[np.arange(queries), is_new.argmax(axis=1)]
    return scores.mean(axis=1), chosen


def _donors(state: State) -> _Donors:
    schema = state.ranker.schema
    positions = np.random.default_rng(0).permutation(state.sample(_DONORS))  # ties must not follow a sorted file
    table = state.table(positions)
    informative_gaps = _informative_gaps(~filled_cells(table, schema.features), state.labels(positions), schema)
    categories = schema.features_of("category")
    often_new = frozenset(name for name in categories if _unseen_mass(table.column(name)) >= _COMMON_SHARE)
    return _Donors(column_state(state.trained, state.ids(positions), table), informative_gaps, often_new)


def _informative_gaps(empty: Array, labels: Array, schema: Schema) -> Array:
    """The columns that are mostly empty, or often so and then with other labels, as an income that is withheld."""
    mostly_empty = empty.mean(axis=0) > _MOSTLY
    labelled = not_none(labels)
    if not labelled.any():
        return np.asarray(mostly_empty)
    if schema.numeric_label:
        outcomes = as_values(labels[labelled])[:, None]
    else:
        codes = factorize(labels[labelled])[1]
        outcomes = codes[:, None] == np.argsort(-np.bincount(codes))[:_TOP_LABELS]
    shares = empty[labelled].mean(axis=0)
    covariances = np.abs((empty[labelled] - shares).T @ outcomes) / labelled.sum()
    errors = np.outer(np.sqrt(shares * (1 - shares) / labelled.sum()), outcomes.std(axis=0))
    is_significant = (covariances > _SIGNIFICANT * errors + 1e-9).any(axis=1)
    return np.asarray(mostly_empty | ((shares >= _COMMON_SHARE) & is_significant))


def _unseen_mass(cells: Array) -> float:
    """The Good-Turing probability of a new value: the share of the cells whose value occurs once."""
    return sum(count == 1 for count in Counter(cells).values()) / len(cells)
