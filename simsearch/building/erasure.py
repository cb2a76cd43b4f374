"""A collection without what its removed items left behind: in the shards, in the feedback and in the models."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from simsearch import progress
from simsearch.building import examples
from simsearch.building.construction import blank_row
from simsearch.building.retrieval import with_retrieval
from simsearch.building.taught import taught_with
from simsearch.encoders import Encoding, View
from simsearch.encoders.fitting import COSTLY_FIT_ROWS, fit_encoding
from simsearch.encoders.views import values_for
from simsearch.matching.comparers import PluginComparer
from simsearch.model.ranker import Ranker
from simsearch.model.retrieval import JudgedQueries
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.registry.blame import blaming
from simsearch.serialization import dumps
from simsearch.similarities.maps import Landmarks
from simsearch.storage import folding, judgements
from simsearch.storage.events import count_events, with_live_events
from simsearch.storage.pairs import with_costly_features
from simsearch.storage.parts import Part, WritePart
from simsearch.storage.shard import Batch
from simsearch.storage.state import State, Version
from simsearch.tables import Table
from simsearch.tables.pairs import IdPairs
from simsearch.tables.table import HIDDEN
from simsearch.training.plan import resolve
from simsearch.training.train import train

Contents = tuple[State, list[IdPairs]]


def for_a_copy(state: State, feedback: Sequence[IdPairs], write_part: WritePart) -> Contents:
    """The live items and the feedback on them. The models stay, unless they quote a row that is gone."""
    feedback = _on_live_items(state, feedback)
    state = with_live_events(state, write_part)
    if _quotes_the_removed(state.current, state, feedback):
        progress.note("The model holds the text or the id of a removed row, so the copy gets a newly trained one.")
        return erased(state, feedback, write_part)
    if state.previous and _quotes_the_removed(state.previous, state, feedback):
        state = replace(state, previous=None)
    return folding.compact(state, write_part), feedback


def erased(state: State, feedback: Sequence[IdPairs], write_part: WritePart) -> Contents:
    """The live items and the feedback on them, under a model that has seen nothing else. There is no previous one."""
    feedback = _on_live_items(state, feedback)
    state = with_live_events(state, write_part)
    view = state.ranker.view
    rows = state.table(state.sample(COSTLY_FIT_ROWS)) if state.live else blank_row(state.ranker.schema)
    if _costly_encoders_remember(view, rows):
        schema = state.ranker.schema
        view = fit_encoding(_unencoded(rows), schema, resolve(state.trained.options).encoders_for(schema))
        state, feedback = _encoded_again(state, feedback, view, write_part)

    trained, shadow = _train(state, feedback, view)
    shadow_part = None if shadow is trained.ranker else write_part("shadow", shadow)
    switched = folding.switch_model(state, Version(Part.of(trained), shadow_part), write_part)
    if state.trained.scorer is not None and state.live:
        from simsearch.matching.scorer_fitting import fit_scorer

        trained = replace(trained, scorer=fit_scorer(switched, feedback))
    return replace(switched.with_model(write_part("model", trained)), previous=None), feedback


def _train(state: State, feedback: list[IdPairs], view: View) -> tuple[Trained, Ranker]:
    """(the model, its shadow). Of the old model it takes only the options, the schema and the costly encoders."""
    schema = state.ranker.schema
    plan = resolve(state.trained.options)
    if state.live:
        table, known, positions = examples.of_state(state, feedback)
        items = Batch(state.ids(positions), None, table.take(slice(len(positions))))
    else:
        items = Batch(np.array([""]), None, view.with_costly_features(blank_row(schema), items=True))
        table, known, _ = examples.of_batch(items, schema, [], plan.options.seed)
    trained, shadow = train(table, schema, known, plan, view, items=state.live)
    trained = taught_with(replace(trained, number=state.next_model_number), feedback, count_events(state))
    return with_retrieval(trained, shadow, plan.words, items, feedback)


def _on_live_items(state: State, feedback: Sequence[IdPairs]) -> list[IdPairs]:
    kept = []
    for pairs in feedback:
        if pairs.queries is None:
            stays = state.find(pairs.first) >= 0
        else:
            stays = ~_are_removed_rows(state, pairs.queries)[pairs.query_rows]
        kept.append(pairs.take(np.flatnonzero(stays & (state.find(pairs.second) >= 0))))
    return judgements.current(kept, state.ranker.schema.features)


def _are_removed_rows(state: State, queries: Table) -> Array:
    """Marks the query rows that are copies of a removed item."""
    features = state.ranker.schema.features
    removed = set()
    for shard in state.shards:
        gone = shard.removed[state.find(shard.items.value.ids[shard.removed]) < 0]
        if len(gone):
            removed.update(judgements.row_keys(shard.rows.value.take(gone), features))
    return np.array([key in removed for key in judgements.row_keys(queries, features)], bool)


# Costly encoders, which a new model takes over from the old


def _costly_encoders_remember(view: View, rows: Table) -> bool:
    """Whether some would be fitted otherwise to these rows. A pretrained one learns nothing from any."""
    for part in view.costly_parts if isinstance(view, Encoding) else ():
        with blaming(part.encoder):
            fitted = dict(part.encoder.fit(values_for(part.encoder, rows, part.columns)))
        if dumps(fitted) != dumps(part.state):
            return True
    return False


def _unencoded(table: Table) -> Table:
    return replace(table, others={name: cells for name, cells in table.others.items() if HIDDEN not in name})


def _encoded_again(state: State, feedback: list[IdPairs], view: View, write_part: WritePart) -> Contents:
    shards = []
    for shard in state.shards:
        rows = view.with_costly_features(_unencoded(shard.rows.value), items=True)
        shards.append(replace(shard, rows=write_part("rows", rows)))
    unencoded = [replace(pairs, queries=pairs.queries and _unencoded(pairs.queries)) for pairs in feedback]
    return replace(state, sealed=tuple(shards), tail=None), [with_costly_features(each, view) for each in unencoded]


# What a model quotes


def _quotes_the_removed(version: Version, state: State, feedback: Sequence[IdPairs]) -> bool:
    """Whether it names an id that no item has, or has a landmark whose text is no longer that of any row."""
    tables = [pairs.queries for pairs in feedback if pairs.queries is not None]
    for value in _within((version.trained.value, version.unbiased)):
        if isinstance(value, JudgedQueries) and (state.find(value.ids) < 0).any():
            return True
        if isinstance(value, Ranker) and _has_stray_landmark(value.similarity, value.view.encode, state, tables):
            return True
        if isinstance(value, PluginComparer) and _has_stray_landmark(value.similarity, value.inputs, state, tables):
            return True
    return False


def _has_stray_landmark(
    similarity: object, encode: Callable[[Table], Array], state: State, queries: list[Table]
) -> bool:
    strays = set()
    for value in _within(similarity):
        if isinstance(value, Landmarks) and not is_sparse(value.points) and value.points.dtype == object:
            strays.update(value.points)
    if not strays:
        return False
    for shard in state.shards:
        strays.difference_update(encode(shard.batch(embedded=False).table))
    return bool(strays.difference(*map(encode, queries)))


def _within(value: object) -> Iterator[object]:
    """The value, and every dataclass in it."""
    if isinstance(value, tuple):
        for each in value:
            yield from _within(each)
    elif dataclasses.is_dataclass(value):
        yield value
        yield from _within(tuple(getattr(value, field.name) for field in dataclasses.fields(value)))
