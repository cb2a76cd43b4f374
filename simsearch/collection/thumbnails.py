"""`Collection.thumbnails`."""

from typing import Any

from simsearch.encoders.costly import thumbnail_column
from simsearch.search.session import Session
from simsearch.tables.arguments import as_ids


def thumbnails(session: Session, ids: Any) -> list[dict[str, str]]:
    """For each id, the small copies of its pictures as data URLs, by column. No file of the user's is opened."""
    state = session.state
    positions = state.require(as_ids(ids))
    if not len(positions):
        return []
    stored = state.table(positions).others
    columns = {
        name: stored[thumbnail_column(name)]
        for name in state.ranker.schema.features
        if thumbnail_column(name) in stored
    }
    return [{name: urls[row] for name, urls in columns.items() if urls[row]} for row in range(len(positions))]
