"""What the service and `fit` need of a collection, beyond the public verbs."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from simsearch.collection.api import Collection, question
from simsearch.collection.feedback import as_judgements
from simsearch.errors import SimsearchError, collecting_warnings, warn
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import cached
from simsearch.search.explain import column_weights
from simsearch.search.session import Session
from simsearch.storage.judgements import row_keys
from simsearch.storage.state import State
from simsearch.tables import Table, query_names, read_named_queries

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
def remembered(session: Session, name: str, asked: str, work: Callable[[], _Answer]) -> _Answer:
    """The last answer under that name, and its warnings, if the question, the items and the model are the same."""
    cache = session.state.cache
    last: tuple[str, _Answer, list[str]] | None = cache.get(name)
    if last is None or last[0] != asked:
        with collecting_warnings() as warnings:
            last = cache[name] = (asked, work(), warnings)
    _, answer, warnings = last
    for message in warnings:
        warn(message)
    return answer


def _examples(state: State) -> list[dict[str, Any]]:
    if not state.live:
        return []
    some = state.sample(_EXAMPLES)
    return [{"id": id, "label": label} for id, label in zip(state.ids(some).tolist(), state.labels(some), strict=True)]


def is_usable(items: Collection) -> bool:
    """Whether it can embed an empty row. If not, its folder, plugin or text model is gone: no request is to blame."""
    try:
        items.transform([dict.fromkeys(live_ranker(items).schema.features)])
    except SimsearchError:
        return False
    return True
