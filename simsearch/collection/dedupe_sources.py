"""Where `dedupe` gets its rows, its scorer and its candidates."""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.building import construction
from simsearch.building.reading import read_items
from simsearch.collection.clusters import Clusters
from simsearch.errors import listed, option
from simsearch.matching.candidates import candidates_of_items
from simsearch.matching.clusters import Edges
from simsearch.matching.duplicates import Duplicates, find_duplicates
from simsearch.matching.profiles import Profile, Profiler
from simsearch.matching.profiling import PROFILED_ROWS, fit_profiler
from simsearch.matching.scorer import Scorer
from simsearch.matching.verdicts import BLOCK_QUERIES, checked_probability, judgements_on, scorer_of
from simsearch.model.trained import Options
from simsearch.numeric.arrays import Array, blocks, sample
from simsearch.search.pipeline import FanOut
from simsearch.search.session import Session
from simsearch.storage.state import State
from simsearch.storage.stores import MemoryStore
from simsearch.tables import Dataset, Table
from simsearch.tables.arguments import numbered
from simsearch.training.plan import resolve


def of_collection(session: Session, min_probability: float, explain: bool) -> Clusters:
    state = session.state
    least = checked_probability(min_probability)
    schema = state.ranker.schema
    if not state.live:
        nothing = np.zeros(0, str)
        return Clusters(nothing, nothing, np.zeros(0), None, Dataset(Table(np.zeros((0, 0)), ()), schema))
    scorer = scorer_of(session)
    positions = state.sample(state.live)
    items = Dataset(state.table(positions), schema, state.ids(positions), state.labels(positions))
    judged = judgements_on(session, None)
    edges = Edges(np.searchsorted(positions, judged.first), np.searchsorted(positions, judged.second), judged.similar)

    profile = Profile(scorer.profiler, items.table)
    find_pairs = None
    if state.indexing.most_rows is not None or not scorer.profiler.mostly_text:
        find_pairs = functools.partial(_neighbors, state, session.fan_out, positions)
    return _clusters(items, find_duplicates(scorer, profile, edges, least, find_pairs), scorer, profile, explain)


def of_table(
    data: Any, reading: dict[str, Any], compare: dict[str, str], min_probability: float, explain: bool
) -> Clusters:
    """Rows of text need no index, which would take longer to build than all the rest."""
    least = checked_probability(min_probability)
    options = Options(learner="none", settings={"holdout": False}, compare=compare)
    items = read_items(data, reading)
    may_hold_pictures = isinstance(data, str | os.PathLike) and Path(data).is_dir()
    if not may_hold_pictures:
        rows = sample(len(items.table), PROFILED_ROWS, np.random.default_rng(0))
        profiler = fit_profiler(items.table.take(rows), items.schema, options, len(items.table))
        if profiler.mostly_text:
            return _by_words(items, profiler, least, explain)
    store = MemoryStore()
    construction.build(store, construction.WholeRows(store, items), None, None, resolve(options))
    return of_collection(Session(store.state(), store), least, explain)


def _by_words(items: Dataset, profiler: Profiler, least: float, explain: bool) -> Clusters:
    names = listed(dict.fromkeys(comparer.name for comparer in profiler.comparers if comparer.weight))
    progress.note(f"Comparing {len(items.table):,} rows by: {names}. {option('--columns')} chooses others.")
    profile = Profile(profiler, items.table)
    scorer = Scorer(profiler)
    unjudged = Edges(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool))
    return _clusters(items, find_duplicates(scorer, profile, unjudged, least), scorer, profile, explain)


def _neighbors(state: State, fan_out: FanOut | None, positions: Array, rows: Array) -> tuple[Array, Array]:
    """Each of some rows with its candidates from the index. `positions` holds each row's."""
    found = []
    with progress.step("Finding candidates", len(rows), quiet=len(rows) <= BLOCK_QUERIES) as advance:
        for block in blocks(len(rows), BLOCK_QUERIES):
            found.append(candidates_of_items(state, positions[rows[block]], fan_out))
            advance(len(found[-1]))
    candidates = np.concatenate(found)
    return np.repeat(rows, candidates.shape[1]), np.searchsorted(positions, candidates.ravel())


def _clusters(items: Dataset, found: Duplicates, scorer: Scorer, profile: Profile, explain: bool) -> Clusters:
    count = len(items.table)
    ids = numbered(0, count) if items.ids is None else items.ids
    explanations: list[dict[str, float]] | None = None
    if explain:
        explanations = [{} for _ in range(count)]
        rows = np.flatnonzero(found.typical != np.arange(count))
        terms = scorer.item_terms(profile, rows, found.typical[rows])
        for row, explanation in zip(rows.tolist(), scorer.explained(terms), strict=True):
            explanations[row] = explanation
    stored = Dataset(items.table, items.schema, labels=items.labels)
    return Clusters(ids, ids[found.typical], found.probabilities, explanations, stored)
