"""A build, from top to bottom: sample, train, index, commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from simsearch import progress
from simsearch.building import examples
from simsearch.building.retrieval import with_retrieval
from simsearch.building.taught import taught_with
from simsearch.encoders import View, encode_costly
from simsearch.errors import SimsearchError, listed, option
from simsearch.index.building import FEWEST_INDEXED, check_metric
from simsearch.matching.judged import has_classes
from simsearch.matching.profiling import named_similarities
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array
from simsearch.storage import judgements
from simsearch.storage.events import with_events
from simsearch.storage.items import Items
from simsearch.storage.pairs import resolve, with_costly_features
from simsearch.storage.parts import Part
from simsearch.storage.shard import Batch, Indexing, Shard, build_shard
from simsearch.storage.state import State, Version
from simsearch.storage.stores import Store
from simsearch.tables import Dataset, Schema, Table, read_like, read_pairs
from simsearch.tables.arguments import numbered
from simsearch.tables.events import EventList, Events, read_events
from simsearch.tables.pairs import IdPairs, PairList
from simsearch.tables.values.cells import shown
from simsearch.training.data_checks import warn_of_outliers
from simsearch.training.label_kind import settle_task
from simsearch.training.plan import Plan
from simsearch.training.train import train

_QUICKLY_INDEXED_ROWS = 20_000  # fewer need no progress bar


class Rows(Protocol):
    """The rows of a new collection, which need not all fit in memory."""

    def __len__(self) -> int: ...

    @property
    def most_in_shard(self) -> int | None:
        """None unless the collection is to be sharded."""

    @property
    def schema(self) -> Schema: ...

    def sample(self, named_ids: Array) -> Dataset:
        """Rows to learn from, with those that pairs or events name among them."""

    def index(self, sample: Batch, ranker: Ranker, indexing: Indexing) -> Sequence[Shard]:
        """All the rows as shards. `sample` comes back with its costly features, so that no row is encoded twice."""


@dataclass(frozen=True)
class WholeRows:
    """Rows in memory, which are their own sample and become one shard."""

    store: Store
    dataset: Dataset
    most_in_shard = None

    def __len__(self) -> int:
        return len(self.dataset.table)

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    def sample(self, named_ids: Array) -> Dataset:
        if len(self):
            return self.dataset
        if len(named_ids):
            raise SimsearchError("Pairs and events name items, and there are none yet. Give them later, as feedback.")
        labels = None if self.schema.label_column is None else np.full(1, None)
        return Dataset(blank_row(self.schema), self.schema, labels=labels)

    def index(self, sample: Batch, ranker: Ranker, indexing: Indexing) -> Sequence[Shard]:
        if not len(self):
            return []
        with progress.step("Indexing", quiet=len(self) < _QUICKLY_INDEXED_ROWS):
            return [build_shard(sample, ranker, indexing, self.store.write_part)]


def build(
    store: Store, rows: Rows, pairs: Any, queries: Any, plan: Plan, events: Any = None, by: str | None = None
) -> None:
    given = None if pairs is None else read_pairs(pairs)
    listed_events = None if by is None else read_events(events, by, rows.schema)
    dataset = rows.sample(_named_items(given, queries, listed_events))
    progress.note(f"Read {len(rows):,} rows. {_describe_columns(dataset.schema)}")
    schema = dataset.schema
    options, dataset = settle_task(replace(plan.options, group=schema.group_column, time=schema.time_column), dataset)
    plan = replace(plan, options=options)
    warn_of_outliers(dataset.table, dataset.schema)
    if options.compare:
        named_similarities(options.compare, dataset.schema)  # a misspelt name is refused before any long work
    ids = numbered(0, len(dataset.table)) if dataset.ids is None else dataset.ids
    feedback = _first_feedback(given, queries, dataset, ids)
    known_events = None if listed_events is None else _first_events(listed_events, ids)

    view, table = encode_costly(dataset.table, dataset.schema, plan.encoders_for(dataset.schema))
    sample = Batch(ids, dataset.labels, table)
    if view is not None:
        feedback = [with_costly_features(each, view) for each in feedback]
    trained, shadow = _train(sample, dataset.schema, feedback, known_events, plan, view, len(rows))
    trained, shadow = with_retrieval(trained, shadow, plan.words, sample, feedback)
    trained = taught_with(trained, feedback, len(known_events or ()))

    check_metric(plan.index, trained.ranker.space.metric)
    indexing = Indexing(plan.index, plan.general.recall, plan.options.seed, rows.most_in_shard)
    shards = tuple(rows.index(sample, trained.ranker, indexing))
    _note_if_flat(shards, trained.ranker, plan.options.index)

    state = State(Version(Part.of(trained), None), None, indexing, shards, next_id=len(rows))
    if known_events is not None:
        state = with_events(state, known_events, store.write_part)
    if feedback and not has_classes(state):  # without pairs, the scorer waits until a verdict is wanted
        from simsearch.matching.scorer_fitting import fit_scorer

        trained = replace(trained, scorer=fit_scorer(state, feedback))
    store.switch(replace(state, current=stored_version(store, trained, shadow)), feedback)


def blank_row(schema: Schema) -> Table:
    """What a model is fitted to when there is no item."""
    return read_like([dict.fromkeys(schema.types)], schema).table


def stored_version(store: Store, trained: Trained, shadow: Ranker) -> Version:
    model = store.write_part("model", trained)
    if shadow is trained.ranker:
        return Version(model, None)
    return Version(model, store.write_part("shadow", shadow))


def _named_items(pairs: PairList | None, queries: Any, events: EventList | None) -> Array:
    named = [np.zeros(0, str) if events is None else events.ids]
    if pairs is not None:
        named += [pairs.second] if queries is not None else [pairs.first, pairs.second]
    return np.concatenate(named)


def _describe_columns(schema: Schema) -> str:
    by_type: dict[str, list[str]] = {}
    for name in schema.features:
        by_type.setdefault(schema.types[name], []).append(name)
    roles = {
        "label": schema.label_column,
        "id": schema.id_column,
        "group": schema.group_column,
        "time": schema.time_column,
    }
    by_type |= {role: [name] for role, name in roles.items() if name is not None}
    return "Columns: " + "; ".join(f"{kind}: {listed(names, 8)}" for kind, names in by_type.items())


def _first_feedback(pairs: PairList | None, queries: Any, dataset: Dataset, ids: Array) -> list[IdPairs]:
    """A build's pairs are stored as any later feedback is."""
    if pairs is None:
        return []
    feedback = resolve(pairs, queries, dataset.schema, Items.of(ids, None))
    if dataset.labels is None and not feedback.similar.any():
        raise SimsearchError(
            "The pairs hold no similar pair, and nothing can be learned without. Add some with the label 1."
        )
    return judgements.current([feedback], dataset.schema.features)


def _first_events(given: EventList, ids: Array) -> Events:
    events = given.known(Items.of(ids, None).find)[0]
    if not len(events):
        raise SimsearchError(
            f"No event is for a known item. The items' ids are such as {shown(str(ids[0]))}, and the events' such as "
            f"{shown(str(given.ids[0]))}. Name the items' id column with {option('--id')}."
        )
    baskets = len(np.unique(events.baskets))
    if baskets == len(events):
        raise SimsearchError(
            f"No basket holds two items, so nothing can be learned. Give {option('--by')} a column that several events "
            "share, such as the order or the customer."
        )
    progress.note(f"Read {len(events):,} events, of {len(np.unique(events.items)):,} items in {baskets:,} baskets.")
    return events


def _train(
    sample: Batch,
    schema: Schema,
    feedback: list[IdPairs],
    events: Events | None,
    plan: Plan,
    view: View | None,
    items: int,
) -> tuple[Trained, Ranker]:
    """The examples are a copy of some rows. They end with this call, so that indexing need not hold them."""
    table, known, _ = examples.of_batch(sample, schema, feedback, plan.options.seed, events)
    return train(table, schema, known, plan, view, items=items)


def _note_if_flat(shards: Sequence[Shard], ranker: Ranker, asked: str) -> None:
    if asked in ("auto", "flat") or not shards or shards[0].index is not None:
        return
    if ranker.blend_parts:
        reason = "text and wide categories are searched exactly, through an inverted index"
    elif shards[0].count >= FEWEST_INDEXED:
        reason = "only that reaches the recall"
    elif len(shards) > 1:
        reason = f"there are fewer than {FEWEST_INDEXED} items in a shard"
    else:
        reason = f"there are fewer than {FEWEST_INDEXED} items"
    progress.note(f"The index is flat and not {asked}, because {reason}.")
