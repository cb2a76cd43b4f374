"""From a search's best items to the hits that are listed: re-ranked, cut into passages, shaped, and one page of them.

The stages run in the order of `Listing._shaped`. Where they leave too few hits, the search goes deeper.
"""

import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.filters.columns import Column
from simsearch.filters.conditions import Conditions
from simsearch.numeric.arrays import Array, blocks, objects
from simsearch.protocols import Reranker
from simsearch.search.columns.passages import as_hits
from simsearch.search.item_scores import scorer_like
from simsearch.search.plugin_reranking import PluginReranker, Row
from simsearch.search.request import Request
from simsearch.search.shaping import POOL, Ranking, boosted, diversified, made_distinct
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.tables.arguments import whole_number
from simsearch.tables.values.cells import shown

Distinct = str | Sequence[str] | Mapping[str, int] | None

_DEEPENING = 4
_LARGEST_WEIGHT = 1e30  # which leaves a score finite
_MOST_CANDIDATES = 1_000_000  # of all the queries that are searched at a time


class Asked(NamedTuple):
    """Some queries, as a listing needs them."""

    queries: Table
    find: Callable[[Array, int], list[Ranking]]
    """From the numbers of some queries, and a depth, to their best items: fewer only if there are no more."""
    examples: Callable[[int], list[tuple[Row, float]]]
    """What a plugin's re-ranker is given as that query, with the weight of each."""

    def row(self, query: int) -> Table:
        return self.queries.take(slice(query, query + 1))


@dataclass(frozen=True, eq=False)
class Listing:
    state: State
    conditions: Conditions
    k: int
    min_score: float | None
    offset: int = 0
    plugin: PluginReranker | None = None
    passages: bool = False
    boost: Sequence[tuple[Column, float]] = ()
    distinct: Sequence[tuple[Column, int]] = ()
    diverse: float = 0

    @classmethod
    def of(
        cls,
        state: State,
        request: Request,
        offset: int,
        min_score: float | None,
        rerank: str | Reranker | None,
        passages: bool,
        boost: Mapping[str, float] | None,
        distinct: Distinct,
        diverse: float,
    ) -> "Listing | None":
        """From a search's arguments. None if the hits are listed as they are found, with no work for each query."""
        if min_score is not None and (not isinstance(min_score, numbers.Real) or math.isnan(min_score)):
            raise SimsearchError(f"{option('--min-score')} takes a number, such as 0.5, and cannot be {min_score!r}.")
        if rerank is None and boost is None and distinct is None and not (passages or diverse or offset):
            return None
        if passages and not state.ranker.schema.features_of("text"):
            raise SimsearchError(
                f"No feature is a text, so there are no passages. Leave out {option('--passages', True)}."
            )
        if not (_is_number(diverse) and 0 <= diverse <= 1):
            raise SimsearchError(f"{option('--diverse')} takes a number from 0 to 1, and cannot be {diverse!r}.")
        return cls(
            state,
            request.conditions,
            request.k,
            min_score,
            whole_number("offset", offset, 0),
            None if rerank is None else PluginReranker.of(rerank),
            passages,
            _weights(state, boost),
            _limits(state, distinct),
            diverse,
        )

    def hits(self, asked: Asked) -> list[Ranking]:
        """The page of each query."""
        pages: dict[int, Ranking] = {}
        pending = np.arange(len(asked.queries))
        depth = self._first_depth
        while len(pending):
            for block in blocks(len(pending), _MOST_CANDIDATES // depth):
                for query, found in zip(pending[block].tolist(), asked.find(pending[block], depth), strict=True):
                    if (ranking := self._shaped(asked, query, found, depth)) is not None:
                        pages[query] = ranking.take(np.arange(ranking.size)[self.offset : self._end])
            pending = np.setdiff1d(pending, list(pages))
            depth *= _DEEPENING
        return [pages[query] for query in range(len(asked.queries))]

    @property
    def _end(self) -> int:
        return min(self.offset + self.k, 2**40)  # more than there can be, and still one of NumPy's integers

    @property
    def _wanted(self) -> int:
        """How many hits must be left before the last stage."""
        return max(self._end, POOL) if self.diverse else self._end

    @property
    def _first_depth(self) -> int:
        depth = max(self._wanted, POOL) if self.boost or self.distinct else self._wanted
        return depth if self.plugin is None else max(depth, self.plugin.depth(self._end))

    def _shaped(self, asked: Asked, query: int, found: Ranking, depth: int) -> Ranking | None:
        """None if the search has to go deeper."""
        ranking = found
        if self.plugin is not None and ranking.size:
            ranking = self._by_plugin(self.plugin, asked.examples(query), ranking)
        if self.passages and ranking.size:
            ranking = self._by_passage(asked.row(query), ranking, depth)
        if self.min_score is not None:
            ranking = ranking.take(ranking.scores >= self.min_score)
        may_be_more = ranking.size == depth
        if self.boost and ranking.size:
            ranking = boosted(ranking, self.boost)
        if self.distinct and ranking.size:
            ranking = made_distinct(ranking, self.distinct, self._wanted)
            if may_be_more and ranking.size < self._wanted and ranking.size < self._most_distinct:
                return None
        if self.diverse and ranking.size:
            ranking = self._diversified(asked.row(query), ranking, found)
        return ranking

    def _by_plugin(self, plugin: PluginReranker, examples: list[tuple[Row, float]], ranking: Ranking) -> Ranking:
        best = ranking.take(slice(plugin.depth(self._end)))
        items = self.state.fields(best.positions)
        scores = [weight * plugin.rescore(row, items, best.scores) for row, weight in examples]
        return ranking.rescored(np.sum(scores, axis=0))

    def _by_passage(self, query: Table, ranking: Ranking, depth: int) -> Ranking:
        """The best passages lie in as many of the best items."""
        scores, positions, passages = zip(*as_hits(self.state, query, *ranking[:2], depth), strict=True)
        return Ranking(np.array(scores), np.array(positions), objects(passages))

    def _diversified(self, query: Table, ranking: Ranking, found: Ranking) -> Ranking:
        """Hits are compared with each other as the query was with them, so that both scores are on one scale."""
        items, places = np.unique(ranking.positions[:POOL], return_inverse=True)
        rows = self.state.table(items)
        score = scorer_like(self.state, query, items)
        factor = 1.0
        if self.plugin is not None:  # whose scores are on a scale of its own
            factor = float(np.ptp(ranking.scores[:POOL]) or 1) / float(np.ptp(found.scores[:POOL]) or 1)

        def scores_with(hit: int) -> Array:
            return np.asarray(factor * score(rows.take(places[[hit]]))[0, places])

        return diversified(ranking, self.diverse, self._end, scores_with)

    @functools.cached_property
    def _most_distinct(self) -> float:
        """A bound on the hits that the limits allow. Without it, a column of few values would set off a full scan."""
        bounds = []
        for column, limit in self.distinct:
            counts = column.sizes(self.conditions)
            empty = counts.pop(None, 0)
            if self.passages:  # an item may have any number of them
                bounds.append(math.inf if empty else limit * len(counts))
            else:
                bounds.append(empty + sum(min(count, limit) for count in counts.values()))
        return min(bounds)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and abs(float(value)) < _LARGEST_WEIGHT


def _weights(state: State, boost: object) -> list[tuple[Column, float]]:
    if boost is None:
        return []
    if not isinstance(boost, Mapping) or not all(map(_is_number, boost.values())):
        raise SimsearchError(
            f"Give each column to boost a number as its weight, as in {option('--boost', {'year': 0.2})}, "
            f"and not {shown(boost)}."
        )
    weights = []
    for name, weight in boost.items():
        column = Column.named(state, name, "to boost by")
        if state.live and not column.has_numbers():
            raise SimsearchError(f"{shown(name)} is not a column of numbers or dates, so it cannot boost a hit.")
        if weight:
            weights.append((column, float(weight)))
    return weights


def _limits(state: State, distinct: Any) -> list[tuple[Column, int]]:
    if distinct is None:
        return []
    if not isinstance(distinct, Mapping):
        names = distinct if isinstance(distinct, list | tuple) else [distinct]
        distinct = dict.fromkeys(map(str, names), 1)
    return [
        (Column.named(state, name, "to keep distinct"), whole_number(f"The limit of {shown(name)}", limit, 1))
        for name, limit in distinct.items()
    ]
