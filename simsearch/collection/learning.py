"""Building a collection, and retraining it. Both learn from a bounded sample of its rows, with all of its pairs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.arrays import Array, sample
from simsearch.collection.changing import numbered
from simsearch.collection.pairs import resolve
from simsearch.errors import SimsearchError, listed, warn
from simsearch.evaluation.trained import Trained
from simsearch.evaluation.training import Plan, compare_fairly, train
from simsearch.evaluation.training import resolve as resolve_options
from simsearch.index.searcher import FEWEST_INDEXED, check_metric
from simsearch.learners.holdout import row_draws
from simsearch.learners.labels import Labels
from simsearch.learners.metric import LearnedMetric
from simsearch.learners.supervision import Pairs, Supervision
from simsearch.storage import folding
from simsearch.storage.parts import Keep
from simsearch.storage.shard import Batch, Indexing, Items, Shard, build_shard
from simsearch.storage.state import Feedback, State, Version
from simsearch.storage.stores import Store
from simsearch.tables import Dataset, Schema, Table

MOST_TRAINING_ROWS = 62_000
_MOST_PAIRED_ROWS = 200_000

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
    batch, rng = Batch(ids, dataset.labels, table), np.random.default_rng(plan.options.seed)
    labelled = np.flatnonzero(dataset.labels != None) if dataset.labels is not None else np.zeros(0, int)  # noqa: E711
    rows = _training_rows(
        labelled[sample(len(labelled), MOST_TRAINING_ROWS, rng)], sample(count, MOST_TRAINING_ROWS, rng)
    )
    find = Items.of(ids, None).find if feedback else lambda ids: np.zeros(0, int)

    def take(rows: Array) -> tuple[Table, Array | None]:
        return table if len(rows) == count else table.take(rows), None if batch.labels is None else batch.labels[rows]

    examples, known, _ = _supervised(rows, take, find, feedback, schema)
    trained, shadow = train(examples, schema, known, plan, view)
    del examples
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


def _training_rows(labelled: Array, others: Array) -> Array:
    return (
        labelled
        if len(labelled) >= MOST_TRAINING_ROWS
        else np.union1d(labelled, others[:: 1 + len(others) // max(MOST_TRAINING_ROWS + 1 - len(labelled), 1)])
    )


def _version(trained: Trained, shadow: LearnedMetric, keep: Keep) -> Version:
    return Version(keep("model", trained), None if shadow is trained.metric else keep("shadow", shadow))


def _supervised(
    positions: Array,
    take: Callable[[Array], tuple[Table, Array | None]],
    find: Callable[[Array], Array],
    feedback: Sequence[Feedback],
    schema: Schema,
) -> tuple[Table, Supervision, Array]:
    """(rows, what is known of them, the items' positions): some items, those that pairs name, then the query rows."""
    first, second, similar, queries = _merged(feedback, find, schema)
    if len(np.union1d(first, second)) > _MOST_PAIRED_ROWS:
        some = sample(len(first), _MOST_PAIRED_ROWS // 2, np.random.default_rng(0))
        first, second, similar = first[some], second[some], similar[some]
    positions = np.union1d(positions, np.concatenate([first[first >= 0], second]))
    table, labels = take(positions)
    labels = np.full(len(table), None) if labels is None else labels
    if queries is not None:
        table, labels = (
            Table.concatenate([queries.take(slice(0)), table, queries]),
            np.concatenate([labels, np.full(len(queries), None)]),
        )
    pairs = Pairs(
        np.where(first < 0, len(positions) - 1 - first, np.searchsorted(positions, first)),
        np.searchsorted(positions, second),
        similar,
    )
    if len(pairs):
        draws = row_draws(table, schema.features, 0)
        equal = draws[pairs.first] == draws[pairs.second]
        if (equal & ~similar).any():
            warn(
                f"{equal.sum():,} pairs join rows with equal features, and {(equal & ~similar).sum():,} of them are "
                "labelled different. No similarity can part those; check their labels, or add a column."
            )
    return table, Supervision(Labels.of(labels), pairs, len(positions)), positions


def _merged(
    feedback: Sequence[Feedback], find: Callable[[Array], Array], schema: Schema
) -> tuple[Array, Array, Array, Table | None]:
    """(first, second, similar, queries): all pairs whose items still exist. A first of −1 − i is the ith query row.

    Where a pair was judged in several batches, the latest batch counts.
    """
    if not feedback:
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool), None
    tables = [each.queries for each in feedback if each.queries is not None]
    queries, rows = Table.concatenate(tables) if tables else None, np.zeros(0, int)
    if queries is not None:  # a query that came again is the same query
        _, distinct, rows = np.unique(row_draws(queries, schema.features, 0), return_index=True, return_inverse=True)
        queries = queries.take(distinct)
    columns = []
    for number, each in enumerate(feedback):
        second = find(each.second)
        if each.queries is None:
            first = find(each.first)
            exists = (first >= 0) & (second >= 0)
        else:
            first, rows, exists = -1 - rows[each.first], rows[len(each.queries) :], second >= 0
        columns.append(np.column_stack([first, second, each.similar, np.full(len(first), number)])[exists])
    first, second, similar, batches = np.concatenate(columns).T
    latest = np.ones(len(first), bool)
    if len(feedback) > 1 and len(first):
        same = np.unique(
            np.column_stack([np.minimum(first, second), np.maximum(first, second)]), axis=0, return_inverse=True
        )[1].ravel()
        newest = np.zeros(len(first), int)
        np.maximum.at(newest, same, batches)
        latest = batches == newest[same]
    return first[latest], second[latest], similar[latest] > 0, queries


def examples_of(state: State, feedback: Sequence[Feedback]) -> tuple[Table, Supervision, Array]:
    """What a retrain learns from."""
    candidates = state.sample(20 * MOST_TRAINING_ROWS, state.indexing.seed)
    labelled = candidates[(state.classes != None)[state.codes(candidates)]]  # noqa: E711
    rng = np.random.default_rng(state.indexing.seed)
    positions = _training_rows(
        labelled[sample(len(labelled), MOST_TRAINING_ROWS, rng)], state.sample(MOST_TRAINING_ROWS, state.indexing.seed)
    )
    return _supervised(
        positions, lambda rows: (state.table(rows), state.labels(rows)), state.find, feedback, state.model.schema
    )


def retrain(store: Store, force: bool) -> dict[str, Any]:
    """Train without the lock, so that writes go on, and take it only to index the items as they are by then."""
    state = store.state()
    if not state.live:
        raise SimsearchError("The collection is empty, so there is nothing to learn from. Add items first.")
    old = state.trained
    table, known, _ = examples_of(state, store.feedback())
    columns = old.split_columns if old.learner != "none" else ()
    new = train(table, old.metric.schema, known, resolve_options(old.options), old.metric.view, columns)
    comparison = compare_fairly(table, known, (old, state.current.unbiased), new)
    if (
        comparison is None
    ):  # with nothing to judge by, only a model that learned nothing is safe to replace, and by its like
        no_worse = old.learner == new[0].learner == "none"
    else:
        no_worse = comparison["new"] >= comparison["old"]
    if force or no_worse:
        with store.writing():
            latest = store.state()
            if (latest.current.trained.record or latest.current) != (state.current.trained.record or state.current):
                raise SimsearchError("Another writer changed the model while this one was training. Retrain again.")
            store.switch(folding.switch_model(latest, _version(*new, store.keep), store.keep))
    return {"switched": force or no_worse, "comparison": comparison}
