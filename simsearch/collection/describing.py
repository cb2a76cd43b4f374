"""The facts that `build`, `info` and `retrain` report."""

from collections.abc import Sequence
from typing import Any

from simsearch.index.searcher import Tuning
from simsearch.registry import name_of
from simsearch.serialization import FORMAT
from simsearch.storage.manifest import parts_of
from simsearch.storage.state import Feedback, State
from simsearch.tables import read_queries


def describe(state: State, feedback: Sequence[Feedback], thorough: bool = False) -> dict[str, Any]:
    """With `thorough`, every file is verified, and the columns are weighed."""
    trained, schema = state.trained, state.model.schema
    largest = max(state.shards, key=lambda shard: shard.live, default=None)
    tuning = largest.tuning if largest else Tuning()
    probe = largest.rows.value.take(slice(1)) if largest else read_queries([], schema)
    facts = {
        "items": state.live,
        "learner": trained.learner,
        "settings": dict(trained.chosen),
        "index": name_of(tuning.kind),
        "index_recall": tuning.recall,
        "dimensions": state.model.embed(state.model.view.keep(probe)).vectors.shape[1],
        "format": FORMAT,
        "columns": {name: schema.types[name] for name in schema.features},
        "other_columns": {name: kind for name, kind in schema.types.items() if name not in schema.features},
        "id_column": schema.id_column,
        "label_column": schema.label_column,
        "text_model": trained.options.text_model,
        "heldout": trained.heldout and dict(trained.heldout),
        "pairs": sum(len(each.similar) for each in feedback),
        "shards": len(state.sealed),
        "can_roll_back": state.previous is not None,
    }
    if thorough:
        from simsearch.collection.explaining import column_weights

        for part in parts_of(state):
            part.value  # noqa: B018  (loading verifies)
        facts["weights"] = column_weights(state)
    return facts
