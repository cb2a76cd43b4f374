"""The passage of a long text that made it a hit."""

import numpy as np

from simsearch.encoders import Encoding
from simsearch.encoders.costly import passages_column, spans_column
from simsearch.numeric.arrays import Array
from simsearch.storage.state import State
from simsearch.tables import Table


def best_passages(state: State, queries: Table, positions: Array) -> list[list[str | None]]:
    """For each query's hits, the passage with the highest cosine in any column, or None for a hit that has none."""
    view = state.ranker.view
    found: list[list[str | None]] = [[None] * len(own) for own in positions]
    costly = view.costly_parts if isinstance(view, Encoding) else ()
    parts = [part for part in costly if hasattr(part.encoder, "passages")]
    if not parts or not any(found):
        return found
    hits = state.table(np.concatenate(list(positions)))
    places = [(query, rank) for query, own in enumerate(positions) for rank in range(len(own))]
    best = np.full(len(hits), -np.inf)
    for part in parts:
        column = part.columns[0]
        vectors = part.encode(queries)
        for hit, passages in enumerate(hits.others.get(passages_column(column), ())):
            query, rank = places[hit]
            if passages is None or not vectors[query].any():
                continue
            cosines = passages @ vectors[query]
            if cosines.max() > best[hit]:
                best[hit] = cosines.max()
                start, end = hits.others[spans_column(column)][hit][cosines.argmax()]
                found[query][rank] = hits.column(column)[hit][start:end]
    return found
