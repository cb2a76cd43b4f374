"""The facts that `build`, `info` and `retrain` report."""

from collections.abc import Sequence
from typing import Any

from simsearch.building.taught import withdrawn
from simsearch.index.vector_index import Tuning
from simsearch.numeric.arrays import cached
from simsearch.registry.lookup import name_of
from simsearch.search.session import Session
from simsearch.storage.judgements import between_items, with_stored_queries
from simsearch.storage.manifest import parts_of
from simsearch.storage.state import State
from simsearch.tables import read_queries
from simsearch.tables.pairs import IdPairs

_SAMPLED_ITEMS = 400  # these give the share that has changed to within about 0.04


def info(session: Session, *, thorough: bool = True) -> dict[str, Any]:
    """What the collection holds, and how it was trained. `thorough` also verifies files and weighs columns."""
    state = session.state
    feedback = session.store.feedback()
    trained = state.trained
    schema = state.ranker.schema
    largest = max(state.shards, key=lambda shard: shard.live, default=None)
    tuning = largest.tuning if largest else Tuning()
    probe = largest.rows.value.take(slice(1)) if largest else read_queries([], schema)
    vectors = state.ranker.embed(state.ranker.view.with_costly_features(probe)).vectors
    stored_only: dict[str, str] = {name: kind for name, kind in schema.types.items() if name not in schema.features}
    pairs = sum(map(len, feedback))
    reasons = _reasons_to_retrain(state, feedback, pairs)
    facts: dict[str, Any] = {
        "items": state.live,
        "learner": trained.learner,
        "settings": dict(trained.chosen),
        "model": trained.number,
        "previous_model": state.previous.trained.value.number if state.previous else None,
        "task": trained.label_kind.name if _has_labels(state) else None,
        "index": name_of(tuning.kind),
        "index_recall": tuning.recall,
        "dimensions": vectors.shape[1],
        "format": session.store.format(),
        "columns": {name: schema.types[name] for name in schema.features},
        "other_columns": stored_only | dict.fromkeys(schema.added, "any"),
        "id_column": schema.id_column,
        "label_column": schema.label_column,
        "group_column": schema.group_column,
        "time_column": schema.time_column,
        "text_model": trained.options.text_model,
        "heldout": None if trained.heldout is None else trained.heldout.copy(),
        "pairs": pairs,
        "shards": len(state.sealed),
        "can_roll_back": state.previous is not None,
        "retrain_due": bool(reasons),
        "retrain_reasons": reasons,
    }
    if thorough:
        from simsearch.search.explain import column_weights

        for part in parts_of(state):
            part.value  # noqa: B018  (loading verifies)
        facts["weights"] = column_weights(state)
    return facts


def _has_labels(state: State) -> bool:
    if state.trained.label_kind.numeric:  # its values are too many to list
        return state.live > 0
    return len(state.live_classes) > 0


def _reasons_to_retrain(state: State, feedback: Sequence[IdPairs], pairs: int) -> list[str]:
    trained = state.trained
    changes = cached(state.cache, "changes to the items", lambda: _changes_to_items(state))
    if trained.experience.new_pairs(pairs):  # only then is it worth counting those that a retrain could use
        pairs = len(between_items(state, feedback)) + len(with_stored_queries(state, feedback))
    reasons = [*changes, *trained.experience.new_pairs(pairs)]
    if count := withdrawn(trained, feedback):
        reasons.append(f"{count:,} of the pairs that it was trained with were withdrawn or reversed")
    return reasons


def _changes_to_items(state: State) -> list[str]:
    from simsearch.training import fingerprints

    trained = state.trained
    experience = trained.experience
    if not _has_labels(state):  # growth alone sets off a refit, except after a rollback or under an earlier release
        is_stale = not trained.refits and state.live > experience.items
        return experience.resized(state.live, share=1) if is_stale else []
    reasons = []
    if trained.options.task is None and any(isinstance(label, tuple) for label in state.classes[state.live_classes]):
        reasons = ["there are lists of labels, which vote as one class each until a retrain makes them tags"]
    elif not trained.label_kind.numeric:
        reasons = experience.new_labels(state.classes, state.class_sizes)
    some = state.sample(_SAMPLED_ITEMS)
    labelled = fingerprints.of_labelled(state.table(some), trained.split_columns, state.labels(some))
    return reasons + (experience.resized(state.live) or experience.changed_items(labelled))
