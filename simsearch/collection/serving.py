"""What the service and `fit` need of a collection, beyond the public verbs."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from simsearch.collection.api import Collection, question
from simsearch.collection.confirm import are_confirmed
from simsearch.collection.feedback import as_judgements
from simsearch.errors import SimsearchError, collecting_warnings, warn
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import cached
from simsearch.search.explain import column_weights
from simsearch.search.session import Session
from simsearch.storage.judgements import row_keys
from simsearch.storage.state import State
from simsearch.tables import Table, query_names, read_named_queries
from simsearch.tables.arguments import as_ids
from simsearch.tables.pairs import IdPairs

_Answer = TypeVar("_Answer")
_EXAMPLES = 24  # the page offers a few, and takes the score of a typical item from all


@question
def read_together(session: Session, batches: Sequence[Any], *, partial: bool) -> tuple[Table, list[str]]:
    """Several callers' queries as one table, with the name that each has for its own caller.

    Each batch is read alone, so that one's cells cannot sway how another's are read.
    """
    schema = session.state.ranker.schema
    tables = []
    names = []
    for batch in batches:
        table, given_names = read_named_queries(batch, schema, partial=partial)
        tables.append(table)
        names += query_names(given_names, len(table))
    return Table.concatenate(tables), names


def name_of_query(items: Collection, query: Any) -> str:
    """The id by which a pair refers to one query row: its own, if it brings one."""
    return read_together(items, [[query]], partial=True)[1][0]


@question
def judged_with(session: Session, query: Any) -> list[dict[str, Any]]:
    """The lines of `judgements` whose first side is this query row."""
    schema = session.state.ranker.schema
    [wanted] = row_keys(read_named_queries([query], schema, partial=True)[0], schema.features)
    standing = session.store.feedback()  # read once, since a write may come between two reads
    marks = []
    for pairs in standing:
        if pairs.queries is None:
            marks += [False] * len(pairs)
        else:
            keys = row_keys(pairs.queries, schema.features)
            marks += [keys[row] == wanted for row in pairs.query_rows]
    return list(itertools.compress(as_judgements(standing, schema).to_dicts(), marks))


@question
def weights_and_examples(session: Session) -> dict[str, Any]:
    """Worked out once for each state, and without verifying every file as `info` does."""
    state = session.state
    return cached(state.cache, "overview", lambda: {"weights": column_weights(state), "examples": _examples(state)})


@question
def live_ranker(session: Session) -> Ranker:
    return session.state.ranker


@question
def live_model(session: Session) -> int:
    return session.state.trained.number


@question
def remembered(session: Session, name: str, asked: Hashable, work: Callable[[], _Answer]) -> _Answer:
    """The last answer under that name, and its warnings, if the question, the items and the model are the same."""
    cache = session.state.cache
    last: tuple[Hashable, _Answer, list[str]] | None = cache.get(name)
    if last is None or last[0] != asked:
        with collecting_warnings() as warnings:
            last = cache[name] = (asked, work(), warnings)
    _, answer, warnings = last
    for message in warnings:
        warn(message)
    return answer


@question
def standing_feedback(session: Session) -> tuple[IdPairs, ...]:
    """The same objects for as long as no judgement changes."""
    return tuple(session.store.feedback())


@question
def label_decisions(session: Session, ids: Any) -> list[tuple[Any, bool]]:
    """Each item's label, as JSON has it, and whether that is confirmed."""
    state = session.state
    positions = state.require(as_ids(ids))
    labels = [list(label) if isinstance(label, tuple) else label for label in state.labels(positions)]
    return list(zip(labels, are_confirmed(state, positions).tolist(), strict=True))


@question
def verdicts_on(session: Session, pairs: list[dict[str, Any]], query: Any) -> list[int]:
    """1, -1, or 0 for none, for each pair: of two items or, with a query row, of that and the item `id_b`."""
    from simsearch.matching.linkage import Linkage

    state = session.state
    second = state.require(as_ids([pair["id_b"] for pair in pairs]))
    if query is None:
        linkage = Linkage(state)
        first = state.require(as_ids([pair["id_a"] for pair in pairs]))
    else:
        linkage = Linkage(state, read_named_queries([query], state.ranker.schema, partial=True)[0])
        first = np.zeros_like(second)
    return list(linkage.verdicts(linkage.judged(session.store.feedback()), first, second).tolist())


def sole_writer(items: Collection) -> AbstractContextManager[None]:
    """Within this, no other thread or process writes, so what is read still holds when this thread does."""
    return items._store.writing()


def _examples(state: State) -> list[dict[str, Any]]:
    if not state.live:
        return []
    some = state.sample(_EXAMPLES)
    return [{"id": id, "label": label} for id, label in zip(state.ids(some).tolist(), state.labels(some), strict=True)]


def fault_of(items: Collection) -> SimsearchError | None:
    """Why it cannot embed an empty row. Then its folder, plugin or text model is gone: no request is to blame."""
    try:
        items.transform([dict.fromkeys(live_ranker(items).schema.features)])
    except SimsearchError as error:
        return error
    return None
