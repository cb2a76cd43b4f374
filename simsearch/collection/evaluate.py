"""`Collection.evaluate`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simsearch.collection.info import info
from simsearch.collection.match import paired_queries
from simsearch.errors import SimsearchError, option
from simsearch.search.session import Session
from simsearch.storage.pairs import check_queries_have_pairs, resolve
from simsearch.tables import read_like
from simsearch.tables.arguments import PathLike, whole_number
from simsearch.tables.events import check_events_have_baskets, read_events


def evaluate(
    session: Session,
    data: Any = None,
    *,
    label: Any = None,
    pairs: Any = None,
    queries: Any = None,
    events: Any = None,
    by: str | None = None,
    k: int = 10,
    html: PathLike | None = None,
) -> dict[str, Any]:
    """Figures for the learned similarity and for plain: on labelled rows, pairs or events, or on what was held out."""
    from simsearch.evaluation.baskets import on_baskets
    from simsearch.evaluation.labels import on_held_out, on_labels
    from simsearch.evaluation.pairs import on_pairs
    from simsearch.report import check_target, write_evaluation
    from simsearch.training.evidence import LabelEvaluation

    if html is not None:
        check_target(Path(html))
    given = [each for each in (data, pairs, events) if each is not None]
    if len(given) > 1:
        raise SimsearchError(f"Evaluate on either labelled rows, {option('--pairs')} or {option('--events')}.")
    check_events_have_baskets(events, by)
    check_queries_have_pairs(queries, pairs)
    k = whole_number("k", k, 1)
    state = session.state
    if not state.live:
        raise SimsearchError("The collection is empty, so there is nothing to evaluate. Add items first.")
    schema = state.ranker.schema
    found: LabelEvaluation | Mapping[str, Any] | None = None
    if by is not None:
        found = on_baskets(session, read_events(events, by, schema).known(state.find)[0], k)
    elif pairs is not None:
        found = on_pairs(session, resolve(pairs, paired_queries(state, queries), schema, state, partial=True), k)
    elif data is not None:
        found = on_labels(session, read_like(data, schema, labels=label, stored=False), k)
    if found is None:
        by_events = state.ranker.own_vectors is not None or (state.events and not state.trained.learned)
        found = on_baskets(session, None, k) if by_events else on_held_out(session, k)
    if html is not None:
        name = _file_name(session.store.path)
        source = given[0] if given else None
        write_evaluation(found, info(session), Path(html), collection=name, source=_file_name(source))
    if not isinstance(found, LabelEvaluation):
        return dict(found)
    found.learned.rule.warn_of_missed_classes(found.learned.neighbors, found.truth)
    return found.report()


def _file_name(given: object) -> str | None:
    return Path(given).name if isinstance(given, str | os.PathLike) else None
