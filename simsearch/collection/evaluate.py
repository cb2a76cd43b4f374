"""`Collection.evaluate`."""

import os
from pathlib import Path
from typing import Any

from simsearch.collection.info import info
from simsearch.collection.match import paired_queries
from simsearch.errors import SimsearchError, option
from simsearch.search.session import Session
from simsearch.storage.pairs import check_queries_have_pairs, resolve
from simsearch.tables import read_like
from simsearch.tables.arguments import PathLike, whole_number


def evaluate(
    session: Session,
    data: Any = None,
    *,
    label: Any = None,
    pairs: Any = None,
    queries: Any = None,
    k: int = 10,
    html: PathLike | None = None,
) -> dict[str, Any]:
    """Figures for the learned similarity and for plain: on labelled rows, on pairs, or else on held-out rows."""
    from simsearch.evaluation.labels import on_held_out, on_labels
    from simsearch.evaluation.pairs import PairReport, on_pairs
    from simsearch.report import check_target, write_evaluation
    from simsearch.training.evidence import LabelEvaluation

    if html is not None:
        check_target(Path(html))
    if data is not None and pairs is not None:
        raise SimsearchError(f"Evaluate on either labelled rows or {option('--pairs')}.")
    check_queries_have_pairs(queries, pairs)
    k = whole_number("k", k, 1)
    state = session.state
    if not state.live:
        raise SimsearchError("The collection is empty, so there is nothing to evaluate. Add items first.")
    schema = state.ranker.schema
    found: LabelEvaluation | PairReport | None = None
    if pairs is not None:
        found = on_pairs(session, resolve(pairs, paired_queries(state, queries), schema, state, partial=True), k)
    elif data is not None:
        found = on_labels(session, read_like(data, schema, labels=label, stored=False), k)
    found = found or on_held_out(session, k)
    if html is not None:
        name = _file_name(session.store.path)
        source = pairs if data is None else data
        write_evaluation(found, info(session), Path(html), collection=name, source=_file_name(source))
    if not isinstance(found, LabelEvaluation):
        return dict(found)
    found.learned.rule.warn_of_missed_classes(found.learned.neighbors, found.truth)
    return found.report()


def _file_name(given: object) -> str | None:
    return Path(given).name if isinstance(given, str | os.PathLike) else None
