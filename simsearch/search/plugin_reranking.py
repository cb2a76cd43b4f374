"""Runs a plugin's re-ranker, which sees rows as dicts, on the best hits of a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Array
from simsearch.protocols import Reranker
from simsearch.registry.blame import blaming, fault
from simsearch.registry.settings import instance_of
from simsearch.search.shaping import POOL

Row = dict[str, Any]


@dataclass(frozen=True)
class PluginReranker:
    plugin: Reranker

    @classmethod
    def of(cls, given: str | Reranker) -> "PluginReranker":
        """From a registered name, or an instance."""
        if isinstance(given, str):
            return cls(instance_of("reranker", given, None))
        if isinstance(given, type) or not callable(getattr(given, "rescore", None)):
            raise SimsearchError(
                f"{option('--rerank')} takes a name from `simsearch plugins`, or an instance with a method rescore, "
                f"and cannot be {given!r}."
            )
        return cls(given)

    def depth(self, k: int) -> int:
        depth = getattr(self.plugin, "depth", POOL)
        if isinstance(depth, bool) or not isinstance(depth, int) or depth < 1:
            raise fault(self.plugin, f"has the depth {depth!r}, where a whole number of at least 1 was due")
        return max(depth, k)

    def rescore(self, query: Row, items: list[Row], scores: Array) -> Array:
        """The plugin gets copies, so it cannot disturb what it does not return."""
        with blaming(self.plugin):
            returned = self.plugin.rescore(dict(query), list(map(dict, items)), scores.copy())
        try:
            new_scores = np.asarray(returned, np.float64)
        except (TypeError, ValueError):
            raise fault(self.plugin, "returned something other than a list of numbers") from None
        if new_scores.shape != scores.shape:
            raise fault(self.plugin, f"returned shape {new_scores.shape} for {len(items)} items")
        if not np.isfinite(new_scores).all():
            raise fault(self.plugin, "returned None, NaN or infinity as a score")
        return new_scores
