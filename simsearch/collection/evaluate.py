"""`Collection.evaluate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simsearch.collection.arguments import PathLike, whole_number
from simsearch.collection.pairs import check_queries_have_pairs, resolve
from simsearch.errors import SimsearchError, option
from simsearch.storage.state import State
from simsearch.tables import read_like

if TYPE_CHECKING:
    from simsearch.collection.api import Collection


def evaluate(
    self: "Collection",
    data: Any = None,
    *,
    label: Any = None,
    pairs: Any = None,
    queries: Any = None,
    k: int = 10,
    html: PathLike | None = None,
) -> dict[str, Any]:
    """Figures for the learned similarity and for plain: on labelled rows, on pairs, or else on held-out rows."""
    from simsearch.collection.label_evaluation import on_held_out, on_labels
    from simsearch.collection.pair_evaluation import PairReport, on_pairs
    from simsearch.report import check_target, write_evaluation
    from simsearch.training.evidence import Evidence
    from simsearch.training.measures import warn_of_missed_classes

    if html is not None:
        check_target(Path(html))
    if data is not None and pairs is not None:
        raise SimsearchError(f"Evaluate on either labelled rows or {option('--pairs')}.")
    check_queries_have_pairs(queries, pairs)
    k = whole_number("k", k, 1)

    def judge(state: State) -> Evidence | PairReport:
        if not state.live:
            raise SimsearchError("The collection is empty, so there is nothing to evaluate. Add items first.")
        schema = state.ranker.schema
        if pairs is not None:
            return on_pairs(self, state, resolve(pairs, queries, schema, state, partial=True), k)
        found = None
        if data is not None:
            found = on_labels(state, read_like(data, schema, labels=label, stored=False), k, self._fan_out)
        return found or on_held_out(state, self._store.feedback(), k, self._fan_out)

    found = self._read(judge)
    if html is not None:
        source = pairs if data is None else data
        write_evaluation(found, self.info(), Path(html), collection=_file_name(self.path), source=_file_name(source))
    if not isinstance(found, Evidence):
        return dict(found)
    if found.task == "classify":
        warn_of_missed_classes(found.learned.answers, found.truth)
    return dict(found.report())


def _file_name(given: object) -> str | None:
    return Path(given).name if isinstance(given, str | os.PathLike) else None
