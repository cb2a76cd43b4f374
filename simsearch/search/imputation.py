"""Multiple hot-deck imputation (Rubin, 1987), for a question that leaves cells empty.

A vote and an interval are calibrated on whole rows. A query whose gap is filled with a mean lands among items that
agree with each other, and would get an answer as sure as any. So it is completed many times over, with the cells of the
items most like it in the columns that it gives. The completions disagree just as far as the missing cells matter.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simsearch.answers.neighbors import as_values
from simsearch.encoders.costly import features_column
from simsearch.encoders.gaps import given_cells, has_gaps
from simsearch.index.ranking import Found
from simsearch.numeric.arrays import Array, blocks, concatenate, factorize, not_none
from simsearch.search.pipeline import Request, search_by
from simsearch.search.routing import Mode, column_state, route
from simsearch.search.unknown import unknown_categories
from simsearch.storage.state import State
from simsearch.tables import Schema, Table

_DONORS = 5000  # items sampled to lend their cells
_COMPLETIONS = 20
_BLOCK_QUERIES = 200
_USUAL_SHARE = 0.05  # of the items: a gap or a new value as common as this is one that the model has met
_MOSTLY = 0.5
_TELLING = 3.3  # standard errors, which chance passes once in a thousand
_LEADING_LABELS = 20


@dataclass(frozen=True, eq=False)
class _Donors:
    items: State
    gap_is_value: Array
    """For each feature, whether an empty cell says something, so that it is not to be filled."""
    often_new: frozenset[str]
    """The categories in which a new value is usual, such as names."""


def missing_cells(state: State, queries: Table) -> Array | None:
    """Of shape (queries, features): the cells to impute, or None if there is none. An unknown category is missing."""
    schema = state.ranker.schema
    unknown = unknown_categories(state, queries)
    if not unknown and not has_gaps(queries, schema):
        return None
    donors = _donors(state)
    given = given_cells(queries, schema.features)
    missing = ~given & ~donors.gap_is_value
    for name in unknown.keys() - donors.often_new:
        missing[:, schema.features.index(name)] |= unknown[name]
    missing[~given.any(axis=1)] = False  # an empty query gets no answer
    return missing if missing.any() else None


@dataclass(frozen=True, eq=False)
class Completions:
    """Each query with missing cells several times in a row, with those cells taken from one donor after another."""

    rows: Array
    """Of those queries."""
    count: int
    """For each of them."""
    _queries: Table
    _missing: Array
    _donors: State
    _lenders: Array
    """Positions among the donors, of shape (rows, count)."""

    @classmethod
    def of(cls, state: State, queries: Table, missing: Array) -> "Completions":
        rows = np.flatnonzero(missing.any(axis=1))
        asked = queries.take(rows)
        donors = _donors(state).items
        request = Request(_COMPLETIONS)
        # The plain distance passes over empty cells, and an unknown category is equally far from every item.
        lenders = search_by(route(donors, asked, Mode.COLUMNS, request), donors, asked, request).positions
        return cls(rows, lenders.shape[1], queries, missing, donors, lenders)

    @property
    def replace_values(self) -> Array:
        """Marks the queries in which a missing cell is not empty, but an unknown category."""
        given = given_cells(self._queries, self._donors.ranker.schema.features)
        return np.asarray((self._missing & given).any(axis=1))

    def blocks(self) -> Iterator[tuple[Array, Table]]:
        """Some completions at a time, each with its query's row."""
        for block in blocks(len(self.rows), _BLOCK_QUERIES):
            rows = self.rows[block].repeat(self.count)
            lent = self._donors.table(self._lenders[block].ravel())
            yield rows, _filled(self._queries.take(rows), lent, self._missing[rows], self._donors.ranker.schema)


def _filled(own: Table, lent: Table, missing: Array, schema: Schema) -> Table:
    names = schema.number_features
    is_number = np.isin(schema.features, names)
    numbers = np.where(missing[:, is_number], lent.matrix(names), own.matrix(names))
    others = {}
    for column in np.flatnonzero(~is_number):
        feature = schema.features[column]
        chosen = np.arange(len(own)) + len(own) * missing[:, column]
        for name in own.others.keys() & {feature, features_column(feature)}:
            others[name] = concatenate([own.others[name], lent.others[name]])[chosen]
    return Table(numbers, names, others)


def pooled(found: Found, count: int) -> Found:
    """One list of hits for each query: its completions take turns to add their best hit that is not yet in it."""
    scores, positions = (each.reshape(-1, count, each.shape[1]) for each in found)
    queries, _, depth = positions.shape
    chosen = np.empty((queries, depth), positions.dtype)
    for place in range(depth):
        offered = positions[:, place % count, : place + 1]
        is_new = (offered[:, :, None] != chosen[:, None, :place]).all(axis=2)
        chosen[:, place] = offered[np.arange(queries), is_new.argmax(axis=1)]
    return scores.mean(axis=1), chosen


def _donors(state: State) -> _Donors:
    if "donors" not in state.cache:
        schema = state.ranker.schema
        positions = np.random.default_rng(0).permutation(state.sample(_DONORS))  # ties must not follow a sorted file
        table = state.table(positions)
        gap_is_value = _gaps_that_tell(~given_cells(table, schema.features), state.labels(positions), schema)
        categories = schema.features_of("category")
        often_new = frozenset(name for name in categories if _chance_of_new_value(table.column(name)) >= _USUAL_SHARE)
        items = column_state(state.trained, state.ids(positions), table)
        state.cache["donors"] = _Donors(items, gap_is_value, often_new)
    donors: _Donors = state.cache["donors"]
    return donors


def _gaps_that_tell(empty: Array, labels: Array, schema: Schema) -> Array:
    """The columns that are mostly empty, or often so and then with other labels, as an income that is withheld."""
    mostly_empty = empty.mean(axis=0) > _MOSTLY
    labelled = not_none(labels)
    if not labelled.any():
        return np.asarray(mostly_empty)
    if schema.numeric_label:
        outcomes = as_values(labels[labelled])[:, None]
    else:
        codes = factorize(labels[labelled])[1]
        outcomes = codes[:, None] == np.argsort(-np.bincount(codes))[:_LEADING_LABELS]
    shares = empty[labelled].mean(axis=0)
    covariances = np.abs((empty[labelled] - shares).T @ outcomes) / labelled.sum()
    errors = np.outer(np.sqrt(shares * (1 - shares) / labelled.sum()), outcomes.std(axis=0))
    tells = (covariances > _TELLING * errors + 1e-9).any(axis=1)
    return np.asarray(mostly_empty | ((shares >= _USUAL_SHARE) & tells))


def _chance_of_new_value(cells: Array) -> float:
    """The Good-Turing estimate: the share of the cells whose value occurs once."""
    return sum(count == 1 for count in Counter(cells).values()) / len(cells)
