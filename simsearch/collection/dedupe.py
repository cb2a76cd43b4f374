"""The clusters of rows that are one thing, in a collection or in a bare table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simsearch.building.reading import read_items
from simsearch.collection.clusters import Clusters
from simsearch.model.trained import Options
from simsearch.search.session import Session
from simsearch.storage.stores import MemoryStore
from simsearch.tables import Dataset, Table
from simsearch.tables.arguments import numbered
from simsearch.tables.formats.file import with_options

if TYPE_CHECKING:
    from simsearch.matching.duplicates import Duplicates


def dedupe(session: Session, *, min_probability: float = 0.5, explain: bool = False) -> Clusters:
    """Group the items that are the same thing. Two clusters merge while their rows' mean probability is high enough."""
    from simsearch.matching import duplicates, verdicts

    least = verdicts.checked_probability(min_probability)
    state = session.state
    schema = state.ranker.schema
    if not state.live:
        nothing = np.zeros(0, str)
        return Clusters(nothing, nothing, np.zeros(0), None, Dataset(Table(np.zeros((0, 0)), ()), schema))
    positions = state.sample(state.live)
    items = Dataset(state.table(positions), schema, state.ids(positions), state.labels(positions))
    return _as_clusters(items, duplicates.in_collection(session, positions, items.table, least, explain))


def dedupe_table(
    data: Any,
    *,
    ids: Any = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Any] | None = None,
    header: bool | None = None,
    skip: int | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    compare: Mapping[str, str] | None = None,
    min_probability: float = 0.5,
    explain: bool = False,
) -> Clusters:
    """Group the rows of a table that are the same thing, with no labels and nothing stored.

    The table is read as `Collection.build` reads it. To teach the matching, build a collection and use its `dedupe`.
    """
    from simsearch.building import construction
    from simsearch.matching import duplicates, verdicts
    from simsearch.training.plan import resolve

    data = with_options(data, skip=skip, delimiter=delimiter, sheet=sheet, encoding=encoding)
    least = verdicts.checked_probability(min_probability)
    options = Options(learner="none", settings={"holdout": False}, compare=dict(compare or {}))
    items = read_items(data, {"ids": ids, "columns": columns, "types": types, "header": header})
    may_hold_pictures = isinstance(data, str | os.PathLike) and Path(data).is_dir()
    if not may_hold_pictures and (found := duplicates.in_text_table(items, options, least, explain)):
        return _as_clusters(items, found)
    store = MemoryStore()
    construction.build(store, construction.WholeRows(store, items), None, None, resolve(options))
    return dedupe(Session(store.state(), store), min_probability=least, explain=explain)


def _as_clusters(items: Dataset, found: "Duplicates") -> Clusters:
    ids = numbered(0, len(items.table)) if items.ids is None else items.ids
    return Clusters(ids, ids[found.typical], found.probabilities, found.explanations, items)
