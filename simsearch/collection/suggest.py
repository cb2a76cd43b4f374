"""The pairs whose verdicts would teach the most."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch.collection.results import Result, dicts_of, json_keys
from simsearch.numeric.arrays import Array, objects, sample
from simsearch.search.session import Session
from simsearch.tables import Table, query_names, read_named_queries, records
from simsearch.tables.arguments import whole_number
from simsearch.tables.queries import as_source

_SEARCHED_ROWS = 1500  # their candidates hold enough doubtful pairs, at a cost that does not grow with the collection
_LEADING_CANDIDATES = 10
_SAME_DOUBT = 5  # decimals; pairs whose probabilities agree to so many are copies of one question


@dataclass(frozen=True, eq=False)
class Suggestions(Result):
    """Each array has a value for each pair, the most doubtful first."""

    _keys = json_keys(id_a="ids_a", id_b="ids_b", probability="probabilities")

    ids_a: Array
    ids_b: Array
    probabilities: Array
    fields_a: list[dict[str, Any]] = field(repr=False)
    """The cells of each pair's first row."""
    fields_b: list[dict[str, Any]] = field(repr=False)

    def to_dicts(self, *, fields: bool = False) -> list[dict[str, Any]]:
        """One dict for each pair, as `simsearch suggest --json` prints it."""
        columns = self._values()
        if fields:
            columns |= {"fields_a": self.fields_a, "fields_b": self.fields_b}
        return dicts_of(columns)

    def rows(self, **options: bool) -> list[dict[str, Any]]:
        """With `fields`, each column of the first row stands beside the same column of the second."""
        rows = self.to_dicts(**options)
        for row in rows:
            first = row.pop("fields_a", {})
            second = row.pop("fields_b", {})
            for name in second:
                row |= {f"a.{name}": first.get(name), f"b.{name}": second[name]}
        return rows


def suggest(session: Session, n: int = 10, *, queries: Any = None) -> Suggestions:
    """At most n pairs that are not judged yet and that the model is least sure of. Give your verdicts to `feedback`.

    They are pairs of two items or, with `queries`, of a row of that table and an item.
    """
    count = whole_number("n", n, 1)
    state = session.state
    schema = state.ranker.schema
    table = names = None
    if queries is not None:
        table, names = read_named_queries(as_source(queries), schema, partial=True)
    first, second, probabilities = _unjudged_pairs(session, table, count)
    chosen = _most_doubtful(first, second, probabilities, count, table is None)
    if not len(chosen):
        return Suggestions(np.zeros(0, str), np.zeros(0, str), np.zeros(0), [], [])
    first = first[chosen]
    second = second[chosen]
    if table is None:
        ids = state.ids(first)
        table = state.table(first)
    else:
        ids = objects(query_names(names, len(table)))[first]
        table = table.take(first)
    cells = records(state.table(second), schema)
    return Suggestions(ids, state.ids(second), probabilities[chosen], records(table, schema), cells)


def _unjudged_pairs(session: Session, queries: Table | None, wanted: int) -> tuple[Array, Array, Array]:
    """(first, second, probability) for the leading candidates of some rows. Each new verdict draws other rows."""
    from simsearch.matching import verdicts
    from simsearch.matching.candidates import candidates_of_items, candidates_of_queries

    state = session.state
    if not state.live or (queries is not None and not len(queries)):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    judged = verdicts.judgements_on(session, queries)
    most = max(_SEARCHED_ROWS, 2 * wanted)
    if queries is None:
        rows = state.sample(most, len(judged))
        candidates = candidates_of_items(state, rows, session.fan_out)
    else:
        rows = sample(len(queries), most, np.random.default_rng(len(judged)))
        queries = state.ranker.view.with_costly_features(queries.take(rows))
        candidates = candidates_of_queries(state, queries, session.fan_out)
    candidates = candidates[:, :_LEADING_CANDIDATES]
    searched = np.repeat(np.arange(len(rows)), candidates.shape[1])
    second = candidates.ravel()
    unjudged = judged.implied(rows[searched], second) == 0
    searched = searched[unjudged]
    first = rows[searched]
    second = second[unjudged]
    if not len(first):
        return first, second, np.zeros(0)
    scored = first if queries is None else searched
    return first, second, verdicts.pair_probabilities(session, scored, second, queries)


def _most_doubtful(first: Array, second: Array, probabilities: Array, count: int, between_items: bool) -> Array:
    """The places of the chosen pairs. One that repeats a row or a question is taken only if there are no others."""
    certainty = np.abs(probabilities - 0.5)
    chosen: dict[frozenset[object], int] = {}
    spare: dict[frozenset[object], int] = {}
    asked: set[object] = set()  # the chosen pairs' rows, and their probabilities
    for place in np.argsort(certainty, kind="stable").tolist():
        pair = frozenset({("item" if between_items else "query", int(first[place])), ("item", int(second[place]))})
        if pair in chosen or pair in spare:
            continue
        marks = {*pair, round(float(probabilities[place]), _SAME_DOUBT)}
        if asked.isdisjoint(marks):
            chosen[pair] = place
            asked |= marks
        else:
            spare[pair] = place
        if len(chosen) == count:
            break
    places = np.array([*chosen.values(), *spare.values()][:count], np.int64)
    return places[np.argsort(certainty[places], kind="stable")]
