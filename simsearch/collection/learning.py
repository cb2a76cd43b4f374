"""Building a collection, and retraining it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.arrays import sample
from simsearch.collection import examples
from simsearch.collection.changing import numbered
from simsearch.collection.pairs import resolve
from simsearch.errors import SimsearchError, listed
from simsearch.evaluation.trained import Trained
from simsearch.evaluation.training import Plan, compare_fairly, train
from simsearch.evaluation.training import resolve as resolve_options
from simsearch.index.searcher import FEWEST_INDEXED, check_metric
from simsearch.learners.metric import LearnedMetric
from simsearch.serialization import dumps
from simsearch.storage import folding
from simsearch.storage.parts import Keep
from simsearch.storage.shard import Batch, Indexing, Items, Shard, build_shard
from simsearch.storage.state import State, Version
from simsearch.storage.stores import Store
from simsearch.tables import Dataset, Schema

MakeShards = Callable[[LearnedMetric, Indexing], Sequence[Shard]]


def build(
    store: Store,
    dataset: Dataset,
    pairs: Any,
    queries: Any,
    plan: Plan,
    make_shards: MakeShards | None = None,
    most_rows: int | None = None,
    total: int | None = None,
) -> None:
    """Learn from a data set, and store it; or store what `make_shards` makes, `total` rows of which it is a sample."""
    table, schema, count = dataset.table, dataset.schema, len(dataset.table)
    ids = numbered(0, count) if dataset.ids is None else dataset.ids
    progress.note(f"Read {total or count:,} rows. {describe_columns(schema)}")
    feedback = [] if pairs is None else [resolve(pairs, queries, schema, Items.of(ids, None)).as_feedback()]
    if feedback and dataset.labels is None and not feedback[0].similar.any():
        raise SimsearchError(
            "The pairs hold no similar pair, and nothing can be learned without. Add some with the label 1."
        )
    view = None
    if plan.options.text_model is not None or plan.encoders:
        view = plan.view(table.take(sample(count, 1000, np.random.default_rng(0))), schema, None)
        table = view.keep(table)
        feedback = [replace(each, queries=each.queries and view.keep(each.queries)) for each in feedback]
    batch = Batch(ids, dataset.labels, table)
    rows, known, _ = examples.of_batch(batch, schema, feedback, plan.options.seed)
    trained, shadow = train(rows, schema, known, plan, view)
    del rows  # a copy of the sample, which indexing should not have to hold
    check_metric(plan.index, trained.metric.space.metric)
    indexing = Indexing(plan.index, plan.general.recall, plan.options.seed, most_rows)
    with progress.step("Indexing", quiet=count < 20_000 or make_shards is not None):
        shards = (
            make_shards(trained.metric, indexing)
            if make_shards
            else [build_shard(batch, trained.metric, indexing, store.keep)]
        )
    if plan.options.index not in ("auto", "flat") and shards[0].index is None:
        reason = (
            f"there are fewer than {FEWEST_INDEXED} items{' in a shard' * (len(shards) > 1)}"
            if shards[0].count < FEWEST_INDEXED
            else "only that reaches the recall"
        )
        progress.note(f"The index is flat and not {plan.options.index}, because {reason}.")
    state = State(
        _version(trained, shadow, store.keep), None, indexing, tuple(shards), sum(shard.count for shard in shards)
    )
    store.switch(state, feedback)


def describe_columns(schema: Schema) -> str:
    by_type: dict[str, list[str]] = {}
    for name in schema.features:
        by_type.setdefault(schema.types[name], []).append(name)
    roles = {"label": schema.label_column, "id": schema.id_column}
    by_type |= {role: [name] for role, name in roles.items() if name is not None}
    return "Columns: " + "; ".join(f"{kind}: {listed(names, 8)}" for kind, names in by_type.items())


def _version(trained: Trained, shadow: LearnedMetric, keep: Keep) -> Version:
    return Version(keep("model", trained), None if shadow is trained.metric else keep("shadow", shadow))


def retrain(store: Store, force: bool) -> dict[str, Any]:
    """Train without the lock, so that writes go on, and take it only to index the items as they are by then."""
    state = store.state()
    if not state.live:
        raise SimsearchError("The collection is empty, so there is nothing to learn from. Add items first.")
    old = state.trained
    table, known, _ = examples.of_state(state, store.feedback())
    columns = old.split_columns if old.learner != "none" else ()
    new = train(table, old.metric.schema, known, resolve_options(old.options), old.metric.view, columns)
    comparison = compare_fairly(table, known, (old, state.current.unbiased), new)
    if old.learner == new[0].learner == "none":  # the same distance, with scales and vocabulary brought up to date
        no_worse = True
    else:
        no_worse = comparison is not None and comparison["new"] >= comparison["old"]
    if no_worse and state.previous is not None:  # switching to the same model would only lose the rollback
        no_worse = dumps(new[0]) != dumps(old)
    if force or no_worse:
        with store.writing():
            latest = store.state()
            if (latest.current.trained.record or latest.current) != (state.current.trained.record or state.current):
                raise SimsearchError("Another writer changed the model while this one was training. Retrain again.")
            store.switch(folding.switch_model(latest, _version(*new, store.keep), store.keep))
    return {"switched": force or no_worse, "comparison": comparison}
