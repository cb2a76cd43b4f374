"""The nearest labelled items of some queries, from which `classify` and `predict` answer."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsearch.answers.calibration import Calibration
from simsearch.answers.kind import DEFAULT_K
from simsearch.answers.neighbors import Imputed, Neighborhoods, local_linear_weights
from simsearch.answers.novelty import inlier_scores
from simsearch.encoders import Encoding
from simsearch.encoders.gaps import vocabulary_shares
from simsearch.errors import SimsearchError, option
from simsearch.filters import filtered
from simsearch.filters.binding import LABELLED, parse_where
from simsearch.filters.syntax import Where
from simsearch.index import ranking
from simsearch.index.ranking import Found
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, objects
from simsearch.search.imputation import Completions, pooled
from simsearch.search.pipeline import find_hits
from simsearch.search.request import Request
from simsearch.search.session import Session
from simsearch.storage.state import State
from simsearch.tables import Table, read_named_queries
from simsearch.tables.arguments import as_ids, whole_number

_MAX_TAG_VOTERS = 500  # their local weights cost the cube of their number

Search = Callable[[Table, Request], Found]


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
    scores: Array
    positions: Array
    imputed: tuple[Completions, Found] | None = None
    """The completions of the queries that left cells empty, with their own voters."""
    unfiltered: "Voters | None" = None
    """Under a filter, the nearest of all the labelled items."""

    @classmethod
    def find(
        cls,
        state: State,
        queries: Table,
        completions: Completions | None,
        request: Request,
        search: Search,
        own: Array | None = None,
    ) -> "Voters":
        """Where the queries are items, `own` holds their positions, and they do not vote."""

        def among_others(table: Table, own: Array | None) -> Found:
            if own is None:
                return search(table, request)
            found = search(table, request._replace(k=request.k + 1))
            others = found[1] != own[:, None]
            return ranking.first(found, others, others.sum(axis=1).min(initial=request.k))

        scores, positions = among_others(queries, own)
        if not positions.shape[1] and len(request.conditions) > 1:
            raise SimsearchError("No labelled item passes the filter, so none can vote. Widen the filter.")
        if not positions.shape[1]:
            raise SimsearchError(f"No item has a label to vote with. Build with {option('--label')}, or add some.")
        if completions is None:
            return cls(state, queries, scores, positions)

        parts = [among_others(table, None if own is None else own[rows]) for rows, table in completions.blocks()]
        found = np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        scores[completions.rows], positions[completions.rows] = pooled(found, completions.count)
        return cls(state, queries, scores, positions, (completions, found))

    def novelty(self, calibration: Calibration) -> Array:
        """How far each query lies beyond the held-out items. See `NoveltyDetector.novelty`."""
        if self.unfiltered is not None:  # under a narrow filter, every query would seem novel
            return self.unfiltered.novelty(calibration)
        novelty = calibration.rule.detector.novelty(inlier_scores(self.scores))
        trained = self.state.trained
        view = trained.ranker.view
        if not trained.learned or not len(novelty) or not isinstance(view, Encoding):
            return novelty
        # A learned map drops what tells no class from another, and that is where a new kind of thing shows.
        if calibration.vocabulary is not None:
            shares = vocabulary_shares(view, self.queries)
            return np.asarray(np.maximum(novelty, calibration.vocabulary.novelty(shares)))
        if view.unit and not view.sparse and len(view.parts) == 1:
            cosines = inlier_scores(self._cosines())
            return np.asarray(np.maximum(novelty, trained.plain_calibration.rule.detector.novelty(cosines)))
        return novelty

    def _cosines(self) -> Array:
        """The plain scores of the first voters, descending."""
        view = self.state.ranker.view
        queries = view.encode(self.queries)
        columns = self.positions[:, :DEFAULT_K].T
        cosines = [np.einsum("qd,qd->q", queries, view.encode(self.state.table(column))) for column in columns]
        return np.asarray(-np.sort(-np.column_stack(cosines), axis=1))

    def neighbors(self, calibration: Calibration, ranker: Ranker, k: int | None = None) -> Neighborhoods:
        """For tags, they have the local weights of the first k, under the ranker that found them."""
        state = self.state
        rule = calibration.rule
        if rule.multilabel and k is not None and k > _MAX_TAG_VOTERS:
            raise SimsearchError(f"At most {_MAX_TAG_VOTERS} neighbours can vote on tags. Give a smaller k.")

        def of(queries: Iterable[Table], scores: Array, positions: Array) -> Neighborhoods:
            if rule.numeric:  # a list of all the labels would be as long as the collection
                values = state.labels(positions).ravel()
                codes = np.arange(len(values)).reshape(positions.shape)
                return Neighborhoods(scores, codes, values, np.ones(len(values)))
            weights = None
            if rule.multilabel:
                weights = _local_weights(state, ranker, queries, positions[:, : k or rule.k])
            return Neighborhoods(scores, state.codes(positions), state.classes, state.class_sizes, weights)

        imputed = None
        if self.imputed is not None:
            completions, found = self.imputed
            imputed = Imputed(completions.rows, of((table for _, table in completions.blocks()), *found))
        neighbors = of([self.queries], self.scores, self.positions)
        return replace(neighbors, imputed=imputed, novelty=self.novelty(calibration))


def gather(session: Session, question: Question) -> tuple[list[str] | None, list[tuple[Array, Voters]]]:
    """(the queries' names, their voters). Each has as many as the model's rule reads, where there are so many.

    The voters come in parts, each with its rows. There are two where a narrow filter passes only some of the items
    that are asked about, since those have a voter fewer.
    """
    state = session.state
    depth = state.trained.calibration.rule.depth
    conditions = parse_where(question.where, state)
    request = Request(max(question.k or 0, depth), (LABELLED, *conditions))
    search = functools.partial(find_hits, state, fan_out=session.fan_out)

    def voters(queries: Table, own: Array | None) -> Voters:
        completions = Completions.of(state, queries)
        found = Voters.find(state, queries, completions, request, search, own)
        if not conditions:
            return found
        unfiltered = Voters.find(state, queries, completions, Request(depth, (LABELLED,)), search, own)
        return replace(found, unfiltered=unfiltered)

    if question.ids is None:
        queries, names = read_named_queries(question.queries, state.ranker.schema)
        return names, [(np.arange(len(queries)), voters(state.ranker.view.with_costly_features(queries), None))]
    own = state.require(question.ids)
    parts = [np.arange(len(own))]
    if filtered.count(state, request.conditions) <= request.k:
        passes = np.isin(own, filtered.positions(state, request.conditions))
        parts = [np.flatnonzero(passes == value) for value in np.unique(passes)]
    return question.ids.tolist(), [(rows, voters(state.table(own[rows]), own[rows])) for rows in parts]


def in_order(rows: Sequence[Array], answers: Sequence[Sequence[Array]]) -> list[Array]:
    """Each part's arrays of answers, joined in the order of the queries. Rows of unequal length are each an array."""
    if len(answers) == 1:
        return list(answers[0])
    order = np.argsort(np.concatenate(rows))
    joined = []
    for arrays in zip(*answers, strict=True):
        is_ragged = len({array.shape[1:] for array in arrays}) > 1
        joined.append(objects(itertools.chain(*arrays)) if is_ragged else np.concatenate(arrays))
    return [array[order] for array in joined]


def _local_weights(state: State, ranker: Ranker, queries: Iterable[Table], voters: Array) -> Array:
    distinct, places = np.unique(voters, return_inverse=True)
    if not len(distinct):
        return np.zeros(voters.shape)
    vectors = np.concatenate([ranker.embed(table, items=True).vectors for table in queries])
    return local_linear_weights(vectors, _vectors(state, ranker, distinct), places.reshape(voters.shape))


def _vectors(state: State, ranker: Ranker, positions: Array) -> Array:
    """The items' vectors at some ascending positions. They are made again where they are not stored."""
    if ranker is not state.ranker or ranker.blend_parts:
        return ranker.embed(state.table(positions), items=True).vectors
    by_shard = np.split(positions, np.searchsorted(positions, state.starts[1:-1]))
    found = zip(state.shards, state.starts, by_shard, strict=False)
    return np.concatenate([shard.vectors.value[0][own - start] for shard, start, own in found if len(own)])
