"""The facts that `build`, `info` and `retrain` report."""

from collections.abc import Sequence
from typing import Any

from simsearch.building.taught import changes_to_items, has_labels, withdrawn
from simsearch.index.vector_index import Tuning
from simsearch.numeric.arrays import cached
from simsearch.registry.lookup import name_of
from simsearch.search.session import Session
from simsearch.storage.events import count_events
from simsearch.storage.judgements import between_items, with_stored_queries
from simsearch.storage.manifest import parts_of
from simsearch.storage.state import State
from simsearch.tables import read_queries
from simsearch.tables.pairs import IdPairs
from simsearch.tables.table import with_short_texts


def info(session: Session, *, thorough: bool = True) -> dict[str, Any]:
    """What the collection holds, and how it was trained. `thorough` also verifies files and weighs columns."""
    state = session.state
    feedback = session.store.feedback()
    trained = state.trained
    schema = state.ranker.schema
    largest = max(state.shards, key=lambda shard: shard.live, default=None)
    tuning = largest.tuning if largest else Tuning()
    probe = largest.rows.value.take(slice(1)) if largest else read_queries([], schema)
    vectors = state.ranker.embed(state.ranker.view.with_costly_features(with_short_texts(probe, schema))).vectors
    stored_only: dict[str, str] = {name: kind for name, kind in schema.types.items() if name not in schema.features}
    pairs = sum(map(len, feedback))
    reasons = _reasons_to_retrain(state, feedback, pairs)
    facts: dict[str, Any] = {
        "items": state.live,
        "learner": trained.learner,
        "settings": dict(trained.chosen),
        "model": trained.number,
        "previous_model": state.previous.trained.value.number if state.previous else None,
        "task": trained.label_kind.name if has_labels(state) else None,
        "index": name_of(tuning.kind),
        "index_recall": tuning.recall,
        "word_search": state.ranker.fuses,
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
        "events": count_events(state),
        "shards": len(state.sealed),
        "can_roll_back": state.previous is not None,
        "retrain_due": bool(reasons),
        "retrain_reasons": reasons,
    }
    if thorough:
        from simsearch.search.explain import column_weights

        for part in parts_of(state):
            part.value  # noqa: B018  (loading verifies)
        for shard in state.sealed:
            shard.verify()
        facts["weights"] = column_weights(state)
    return facts


def _reasons_to_retrain(state: State, feedback: Sequence[IdPairs], pairs: int) -> list[str]:
    trained = state.trained
    changes = cached(state.cache, "changes to the items", lambda: changes_to_items(state))
    if trained.experience.new_pairs(pairs):  # only then is it worth counting those that a retrain could use
        pairs = len(between_items(state, feedback)) + len(with_stored_queries(state, feedback))
    reasons = [*changes, *trained.experience.new_pairs(pairs)]
    if trained.options.learner != "none":
        reasons += trained.experience.new_events(count_events(state))
    if count := withdrawn(trained, feedback):
        reasons.append(f"{count:,} of the pairs that it was trained with were withdrawn or reversed")
    if state.ranker.retrieval is not None and not state.ranker.retrieval.is_current:
        reasons.append("its words were indexed by an earlier release, or with another version of PyStemmer")
    return reasons
