"""Categories in a query that neither the model nor any item has."""

from simsearch.encoders.basic import codes_among
from simsearch.encoders.gaps import unknown_to, warn_of_unknown
from simsearch.numeric.arrays import Array, cached, factorize
from simsearch.storage.shard import Shard
from simsearch.storage.state import State
from simsearch.tables import Table


def unknown_categories(state: State, queries: Table) -> dict[str, Array]:
    """For each column that has any, a mask of the queries."""
    found = unknown_to(state.ranker.view, queries)
    for name, unknown in found.items():
        for shard in state.shards:  # the model may know only a sample of the items, and none that came later
            unknown[unknown] = codes_among(_values(shard, name), queries.column(name)[unknown]) < 0
    return {name: unknown for name, unknown in found.items() if unknown.any()}


def warn_of_unknown_categories(state: State, queries: Table) -> None:
    if state.ranker.view.numbers is None:  # it spares a lone query of numbers three calls
        warn_of_unknown(queries, unknown_categories(state, queries))


def _values(shard: Shard, column: str) -> Array:
    return cached(shard.rows.cache, ("values", column), lambda: factorize(shard.rows.value.column(column))[0])
