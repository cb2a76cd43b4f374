"""The nearest labelled items of some queries, from which `classify` and `predict` answer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsearch.collection.arguments import as_ids, whole_number
from simsearch.errors import SimsearchError, option
from simsearch.model.neighbors import Neighbors, local_linear_weights
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Calibration
from simsearch.model.vote import MOST_VOTERS
from simsearch.numeric.arrays import Array
from simsearch.search.filters import LABELLED, parse_where
from simsearch.search.pipeline import FanOut, Request, find_hits, search_around
from simsearch.search.where import Where
from simsearch.storage.state import State
from simsearch.tables import Table, read_named_queries

_MOST_TAG_VOTERS = 500  # their local weights cost the cube of their number


@dataclass(frozen=True)
class Question:
    """What a caller asked, checked but not yet read."""

    queries: Any
    ids: Array | None
    k: int | None
    where: Where

    @classmethod
    def of(cls, queries: Any, ids: Any, k: int | None, where: Where) -> "Question":
        if (queries is None) == (ids is None):
            raise SimsearchError("Give either queries or ids.")
        if ids is not None:
            ids = as_ids(ids)
            if not len(ids):
                return cls.of([], None, k, where)
        if k is not None:
            k = whole_number("k", k, 1)
        return cls(queries, ids, k, where)


@dataclass(frozen=True, eq=False)
class Voters:
    state: State
    queries: Table
    names: list[str] | None
    """None where the queries go by position."""
    scores: Array
    positions: Array
    filtered: bool = False
    """Whether the caller's filter set any condition."""

    @classmethod
    def gather(cls, state: State, question: Question, depth: int, fan_out: FanOut | None) -> "Voters":
        """At least `depth` of them, where there are so many. An item that is asked about by id does not vote."""
        schema = state.ranker.schema
        conditions = parse_where(question.where, state)
        request = Request(max(question.k or 0, depth), (LABELLED, *conditions))
        names: list[str] | None
        if question.ids is None:
            queries, names = read_named_queries(question.queries, schema)
            queries = state.ranker.view.with_costly_features(queries)
            scores, positions = find_hits(state, queries, request, fan_out)
        else:
            names = question.ids.tolist()
            queries, scores, positions = search_around(state, state.require(question.ids), request, fan_out)
        if positions.shape[1]:
            return cls(state, queries, names, scores, positions, bool(conditions))
        if conditions:
            raise SimsearchError("No labelled item passes the filter, so none can vote. Widen the filter.")
        raise SimsearchError(f"No item has a label to vote with. Build with {option('--label')}, or add some that do.")

    def neighbors(self) -> Neighbors:
        state = self.state
        return Neighbors(self.scores, state.codes(self.positions), state.classes, state.class_sizes)

    def tagged_neighbors(self, ranker: Ranker, k: int | None = None) -> Neighbors:
        """With the local weights of the first k, under the ranker that found them."""
        if k is not None and k > _MOST_TAG_VOTERS:
            raise SimsearchError(f"At most {_MOST_TAG_VOTERS} neighbours can vote on tags. Give a smaller k.")
        voters = self.positions[:, : k or MOST_VOTERS]
        distinct, places = np.unique(voters, return_inverse=True)
        weights = np.zeros(voters.shape)
        if len(distinct):
            queries = ranker.embed(self.queries, items=True).vectors
            items = _vectors(self.state, ranker, distinct)
            weights = local_linear_weights(queries, items, places.reshape(voters.shape))
        return replace(self.neighbors(), local_weights=weights)


def depth_of(calibration: Calibration) -> int:
    """How many neighbours an answer reads."""
    if calibration.tags is not None:
        return MOST_VOTERS
    if calibration.estimate is not None:
        return calibration.estimate.depth
    return calibration.vote.depth


def _vectors(state: State, ranker: Ranker, positions: Array) -> Array:
    """The items' vectors at some ascending positions. They are made again where they are not stored."""
    if ranker is not state.ranker or ranker.blend_parts:
        return ranker.embed(state.table(positions), items=True).vectors
    by_shard = np.split(positions, np.searchsorted(positions, state.starts[1:-1]))
    found = zip(state.shards, state.starts, by_shard, strict=False)
    return np.concatenate([shard.vectors.value[0][own - start] for shard, start, own in found if len(own)])
