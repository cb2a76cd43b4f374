"""What a re-ranker implements."""

from collections.abc import Sequence
from typing import Any, Protocol

from simsearch.numeric.arrays import Array


class Reranker(Protocol):
    """Scores a query's best hits again, from their rows. An optional attribute `depth` is how many it is given."""

    def rescore(self, query: dict[str, Any], items: list[dict[str, Any]], scores: Array) -> Sequence[float] | Array:
        """Return a finite score for each item, in their order. Higher is better.

        A row is a dict of its cells, with None for an empty one. The items come best first, with their `scores` so far.
        """
