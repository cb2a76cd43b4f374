"""The steps of serialization/upgrade.py that need more than one file of a collection."""

from collections.abc import Callable

from simsearch.model.trained import Trained
from simsearch.serialization.upgrade import with_relative_pictures
from simsearch.storage.shard import Shard


def upgraded_model(stored: Trained, with_retrieval: Callable[[], Trained]) -> Trained:
    """Format 1 had no search by column, so its scales are fitted to the items."""
    if stored.ranker.retrieval is None and not stored.is_named_similarity:
        return with_retrieval()
    return stored


def upgrade_rows(shard: Shard) -> None:
    """Their upgrade needs the ids, and waits until they are read."""
    record = shard.rows.record
    items = shard.items
    if record is not None and record.format < 3:
        shard.rows.upgrade = lambda table: with_relative_pictures(table, lambda: items.value.ids)
