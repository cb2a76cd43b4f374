"""Judged pairs: suggesting, storing, listing and withdrawing them. And storing later events."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simsearch.collection.match import paired_queries
from simsearch.collection.results import Result, dicts_of, json_keys
from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Array, objects
from simsearch.search.session import Session
from simsearch.storage import folding
from simsearch.storage.events import count_events, with_events
from simsearch.storage.judgements import current, places_among, row_keys
from simsearch.storage.pairs import check_queries_have_pairs, resolve, with_costly_features, with_query_rows
from simsearch.storage.stores import Store
from simsearch.tables import Schema, query_names, read_named_queries, read_pairs, records
from simsearch.tables.arguments import whole_number
from simsearch.tables.events import check_events_have_baskets, read_events
from simsearch.tables.pairs import IdPairs, PairList, respell_ids
from simsearch.tables.values.cells import shown

_NAME_DIGITS = 12  # of the hash that names a query row with no id


@dataclass(frozen=True, eq=False, repr=False)
class Judgements(Result):
    """The stored feedback: first the pairs of two items, then those of a query row and an item, each latest last."""

    _columns = ("id_a", "id_b", "label")

    _lines: list[dict[str, Any]]

    def __len__(self) -> int:
        return len(self._lines)

    def __repr__(self) -> str:
        return f"<Judgements of {len(self):,} pairs>"

    def to_dicts(self) -> list[dict[str, Any]]:
        """`id_a`, `id_b` and `label` (1 or -1); `grade` beside graded pairs; `fields` if id_a is a query row."""
        return [dict(line) for line in self._lines]


class StoredEvents(int):
    """How many of the events were new."""

    skipped = 0
    """How many were for an unknown item, or named no basket."""

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)  # a pickle must not name this class


def feedback(store: Store, pairs: Any = None, *, queries: Any = None, events: Any = None, by: str | None = None) -> int:
    """Store similar and different pairs, or events as in `build`, for the next `retrain`. Returns their number.

    A pair counts once, in either order, with its latest verdict. An item counts once in a basket.
    """
    check_queries_have_pairs(queries, pairs)
    check_events_have_baskets(events, by)
    if (pairs is None) == (events is None):
        raise SimsearchError(f"Give either pairs or {option('--events')}.")
    if by is not None:
        return _store_events(store, events, by)
    given = read_pairs(pairs)
    with store.writing():
        state = store.state()
        schema = state.ranker.schema
        distinct = current(
            [resolve(given, paired_queries(state, queries), schema, state, partial=True)], schema.features
        )
        for each in distinct:
            store.add_feedback(with_costly_features(each, state.ranker.view))
    return sum(map(len, distinct))


def _store_events(store: Store, events: Any, by: str) -> StoredEvents:
    from simsearch.training.on_events import check_reads_events
    from simsearch.training.plan import resolve as plan_of

    given = read_events(events, by, store.state().ranker.schema)
    with store.writing():
        state = store.state()
        if state.trained.learned and not state.events:
            raise SimsearchError(
                "This collection has learned from labels or pairs, and a retrain on events would replace that. "
                f"Nothing was stored. Build another one, with {option('--events')}."
            )
        check_reads_events(plan_of(state.trained.options))
        known, skipped = given.known(state.find)
        grown = with_events(state, known, store.write_part)
        if grown is not state:
            store.switch(folding.fold(grown, store.write_part))
    stored = StoredEvents(count_events(grown) - count_events(state))
    stored.skipped = skipped
    return stored


def judgements(session: Session) -> Judgements:
    """The stored feedback, with the pairs that were given to the build."""
    return as_judgements(session.store.feedback(), session.state.ranker.schema)


def as_judgements(standing: list[IdPairs], schema: Schema) -> Judgements:
    lines = [{"id_a": first, "id_b": second} for first, second in _named_pairs(standing, schema)]
    details = [each for pairs in standing for each in _details(pairs, schema)]
    return Judgements([line | more for line, more in zip(lines, details, strict=True)])


def _details(pairs: IdPairs, schema: Schema) -> list[dict[str, Any]]:
    columns: dict[str, Any] = {"label": np.where(pairs.similar, 1, -1)}
    if pairs.grades is not None:
        columns["grade"] = pairs.grades
    if pairs.queries is not None:
        rows = records(pairs.queries, schema)
        columns["fields"] = [rows[row] for row in pairs.query_rows]
    return dicts_of(columns)


def _named_pairs(standing: list[IdPairs], schema: Schema) -> list[tuple[str, str]]:
    """(id_a, id_b) of every pair, all distinct.

    A query row goes by its id. It is named after its cells if it has none, or if that could mean another pair.
    """
    named: list[tuple[str, str]] = []
    for pairs in standing:
        by_id = list(zip(pairs.first.tolist(), pairs.second.tolist(), strict=True))
        if pairs.queries is None:
            named += by_id
            continue
        uses = Counter([*by_id, *named, *((second, first) for first, second in named)])
        for pair, by_cells in zip(by_id, _other_names(pairs, schema), strict=True):
            is_clear = pair[0] and uses[pair] == 1
            named.append(pair if is_clear else by_cells)
    return named


def _other_names(pairs: IdPairs, schema: Schema) -> list[tuple[str, str]]:
    """What always means each pair too: two items the other way round, or a query row named after its cells."""
    seconds = pairs.second.tolist()
    if pairs.queries is None:
        return list(zip(seconds, pairs.first.tolist(), strict=True))
    names = list(map(_name_of, row_keys(pairs.queries, schema.features)))
    return [(names[row], second) for row, second in zip(pairs.query_rows, seconds, strict=True)]


def _name_of(key: object) -> str:
    return f"query-{hashlib.sha256(ascii(key).encode()).hexdigest()[:_NAME_DIGITS]}"


def withdraw(store: Store, pairs: Any, *, queries: Any = None) -> int:
    """Take back judged pairs, all or none, whatever their verdicts. Returns their number.

    Give them as to `feedback`, or as `judgements` lists them. The next `retrain` learns without them.
    """
    if isinstance(pairs, Judgements):
        pairs = pairs.to_dicts()
    if isinstance(pairs, list) and not pairs:
        return 0
    given = read_pairs(pairs, verdicts=False)
    with store.writing():
        state = store.state()
        schema = state.ranker.schema
        standing = store.feedback()
        given = replace(given, second=respell_ids(given.second, state.find))
        if queries is None:
            given = replace(given, first=respell_ids(given.first, state.find))
            places = _places_by_name(standing, given, schema)
        else:
            places = _places_by_query(standing, given, paired_queries(state, queries), schema)
        _refuse_unjudged(given, places)
        stays = np.ones(sum(map(len, standing)), bool)
        stays[places] = False
        remaining = []
        for each in standing:
            own, stays = np.split(stays, [len(each)])
            remaining.append(each.take(np.flatnonzero(own)))
        store.replace_feedback(current(remaining, schema.features))
    return len(np.unique(places))


def _places_by_name(standing: list[IdPairs], given: PairList, schema: Schema) -> Array:
    """Each pair's place in the list that `judgements` gives, or -1."""
    other_names = [pair for pairs in standing for pair in _other_names(pairs, schema)]
    places = {pair: place for place, pair in enumerate(other_names)}
    places |= {pair: place for place, pair in enumerate(_named_pairs(standing, schema))}
    return np.array([places.get(pair, -1) for pair in zip(given.first.tolist(), given.second.tolist(), strict=True)])


def _places_by_query(standing: list[IdPairs], given: PairList, queries: Any, schema: Schema) -> Array:
    wanted = with_query_rows(given, queries, schema, partial=True)
    if not standing or standing[-1].queries is None:
        return np.full(len(wanted), -1)
    places = places_among(standing[-1], wanted, schema.features)
    return np.where(places < 0, -1, sum(map(len, standing[:-1])) + places)


def _refuse_unjudged(given: PairList, places: Array) -> None:
    unjudged = np.flatnonzero(places < 0)
    if len(unjudged):
        number = int(unjudged[0])
        pair = f"{shown(str(given.first[number]))} and {shown(str(given.second[number]))}"
        raise SimsearchError(
            f"{given.place(number)}: there is no judgement of {pair}, so nothing was withdrawn. "
            "`judgements` lists those that there are."
        )


@dataclass(frozen=True, eq=False)
class Suggestions(Result):
    """Each array has a value for each pair, the most useful first."""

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
    """At most n pairs that are not judged yet and would change the outcome most. Give your verdicts to `feedback`.

    They are pairs of two items or, with `queries`, of a row of that table and an item.
    """
    from simsearch.matching.active_learning import most_useful

    count = whole_number("n", n, 1)
    state = session.state
    schema = state.ranker.schema
    table = names = None
    if queries is not None:
        table, names = read_named_queries(paired_queries(state, queries), schema, partial=True)
    pairs = most_useful(session, table, count)
    if not len(pairs):
        return Suggestions(np.zeros(0, str), np.zeros(0, str), np.zeros(0), [], [])
    if table is None:
        ids = state.ids(pairs.first)
        table = state.table(pairs.first)
    else:
        ids = objects(query_names(names, len(table)))[pairs.first]
        table = table.take(pairs.first)
    cells = records(state.table(pairs.second), schema)
    return Suggestions(ids, state.ids(pairs.second), pairs.values, records(table, schema), cells)
