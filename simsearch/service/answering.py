"""What the routes ask of a collection. All of it may block, so it runs on worker threads."""

import itertools
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from simsearch.collection import Collection
from simsearch.collection.describing import describe
from simsearch.collection.explaining import column_weights
from simsearch.errors import SimsearchError
from simsearch.service.bodies import Classify, Feedback, Items, Search
from simsearch.storage.state import State
from simsearch.tables import Table, read_like, read_queries

# Not the settings or the text model, which may hold paths.
_FACTS = ("items", "learner", "index", "dimensions", "columns", "id_column", "label_column", "heldout", "pairs")
_EXAMPLES = 6


def answer(collection: Collection, questions: Sequence[Search | Classify]) -> list[bytes]:
    """The reply to each question. Several must have the same options, and queries rather than ids."""
    first = questions[0]
    queries: Any = first.queries
    if len(questions) > 1:  # each is read alone, so that one's cells cannot sway how another's are read
        schema = collection._state().model.schema
        queries = Table.concatenate([read_queries(question.queries, schema) for question in questions])
    if isinstance(first, Classify):
        lines = collection.classify(queries, first.k, ids=first.ids, abstain=first.abstain).to_dicts()
    else:
        find, asked = (collection.similar_to, first.ids) if queries is None else (collection.search, queries)
        hits = find(asked, first.k, where=first.where, exact=first.exact)
        lines = hits.to_dicts(fields=first.fields, explain=first.explain)
    # Line by line, so that a long reply does not hold the interpreter's lock throughout.
    encoded = (to_json(line, inf_nan_mode="null") for line in lines)
    if len(questions) == 1:
        return [b'{"results":[%b]}' % b",".join(encoded)]
    return [b'{"results":[%b]}' % b",".join(itertools.islice(encoded, question.count)) for question in questions]


def overview(collection: Collection) -> dict[str, Any]:
    def run(state: State) -> dict[str, Any]:
        if "overview" not in state.cache:
            some = state.sample(_EXAMPLES)
            examples = zip(state.ids(some).tolist(), state.labels(some), strict=True) if len(some) else ()
            state.cache["overview"] = {
                "weights": column_weights(state),
                "examples": [{"id": id, "label": label} for id, label in examples],
                "can_roll_back": state.previous is not None,
            }
        facts = describe(state, collection._store.feedback())
        return {name: facts[name] for name in _FACTS} | dict(state.cache["overview"])

    return collection._read(run)


def put(collection: Collection, body: Items) -> dict[str, Any]:
    ids, replaced = collection._add(body.items, body.ids, body.labels)
    return {"added": len(ids) - replaced, "replaced": replaced, "items": len(collection), "ids": ids.tolist()}


def remove(collection: Collection, id: str) -> dict[str, Any]:
    collection.remove([id])
    return {"removed": 1, "items": len(collection)}


def feedback(collection: Collection, body: Feedback) -> dict[str, Any]:
    first, queries = {}, None
    if body.query is not None:
        queries = [body.query]
        ids = read_like(queries, collection._state().model.schema, stored=False).ids  # a row may bring its own
        first = {"id_a": "0" if ids is None else str(ids[0])}
    return {"pairs": collection.feedback([{"label": 1} | first | pair for pair in body.pairs], queries=queries)}


def works(collection: Collection) -> bool:
    """Whether it can embed an empty row. If not, its folder, plugin or text model is gone: no request is to blame."""
    try:
        collection.transform([dict.fromkeys(collection._state().model.schema.features)])
    except SimsearchError:
        return False
    return True
