"""Fitting a collection's pair scorer: at a build with pairs, at a retrain, or in memory for a question."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from simsearch import progress
from simsearch.matching.candidates import (
    candidates_of_items,
    candidates_of_queries,
    profile_of,
    query_keys,
    shortlists_of,
)
from simsearch.matching.judged import Judged, between_items, has_classes, with_stored_queries
from simsearch.matching.pair_model import JudgedPairs, Lessons, fit_pair_model, gather_lessons
from simsearch.matching.profiles import Profile, Profiler
from simsearch.matching.profiling import PROFILED_ROWS, fit_profiler, join_kinds
from simsearch.matching.scorer import Scorer, probability_of
from simsearch.matching.shortlists import Claims, Shortlists
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, mix, not_none, sample, standard_error
from simsearch.search.pipeline import FanOut
from simsearch.storage.state import Feedback, State
from simsearch.tables import Table

_MOST_JUDGED_ROWS = 10_000  # each is searched for, to find its rivals
_MOST_JUDGED_PAIRS = 50_000
_UNJUDGED_ROWS = 200  # their candidates show what doubtful pairs look like, where few are judged
_LABELLED_ROWS = 1000
_PAIRS_TO_TELL_KIND = 2000
_FOLDS = 3
_QUICKLY_LEARNED_PAIRS = 2000  # fewer need no progress bar

# Pairs with queries get a model of their own unless those between items are this many times more.
_MOST_OUTNUMBERED = 5


class ScorerComparison(TypedDict):
    """Two scorers on the judged pairs that the old one has not learned from, each held out from the new one in turn."""

    count: int
    old: float
    """The share of right verdicts."""
    new: float
    no_worse: bool


@dataclass(frozen=True, eq=False)
class _Material:
    """One kind of pair, ready to learn from."""

    shortlists: Shortlists
    lessons: Lessons
    claims: Claims | None


def fit_scorer(state: State, feedback: Sequence[Feedback], fan_out: FanOut | None = None) -> Scorer:
    """From the items, their labels and the judgements that stand. The state's ranker only finds candidates."""
    return _fit(state, feedback, fan_out)[0]


def refit_scorer(state: State, feedback: Sequence[Feedback]) -> tuple[Scorer, ScorerComparison | None]:
    """A new scorer, and how it does against the state's. That is None if no judged pair is new to the old one."""
    new, materials = _fit(state, feedback, None)
    old = state.trained.scorer or Scorer(new.profiler)
    if not materials:
        return new, None
    before, after, similar = np.concatenate([_held_out(old, material) for material in materials], axis=1)
    if not len(similar):
        return new, None
    # By the Brier score, which tells apart two models that give the same few verdicts.
    gains = (probability_of(before) - similar) ** 2 - (probability_of(after) - similar) ** 2
    return new, ScorerComparison(
        count=len(similar),
        old=float(np.mean((before >= 0) == similar)),
        new=float(np.mean((after >= 0) == similar)),
        no_worse=bool(gains.mean() > -2 * standard_error(gains)),
    )


def _held_out(old: Scorer, material: _Material) -> Array:
    """(the old log-odds, the new log-odds, the verdicts) of the pairs that the old scorer has not seen."""
    judged = material.lessons.judged
    shortlists = replace(material.shortlists, profile=Profile(old.profiler, material.shortlists.profile.table))
    model = old.between_items if material.claims is None else old.with_queries
    unseen = np.flatnonzero(~np.isin(judged.keys, model.judged if model else []))
    if material.claims is None:
        before = old.item_terms(shortlists.profile, judged.first[unseen], judged.second[unseen])
    else:
        before = old.query_terms(shortlists, judged.first[unseen], judged.second[unseen])

    after = np.zeros(len(judged.keys))
    for fold in filter(len, np.array_split(np.random.default_rng(0).permutation(unseen), _FOLDS)):
        used = np.ones(len(after), bool)
        used[fold] = False
        after[fold] = fit_pair_model(material.lessons, used)[1][fold]
    return np.array([before.sum(axis=1), after[unseen], judged.similar[unseen]])


@parallel.serial_blas()
def _fit(state: State, feedback: Sequence[Feedback], fan_out: FanOut | None) -> tuple[Scorer, list[_Material]]:
    positions = state.sample(PROFILED_ROWS)
    table = state.table(positions)
    profiler = fit_profiler(table, state.ranker.schema, state.trained.options, state.live, state.ranker.view)
    profile = Profile(profiler, table)

    of_items = between_items(state, feedback)
    of_queries = with_stored_queries(state, feedback)
    same_kind = has_classes(state) or _labels_join_kinds(state, profile, positions)
    if not same_kind:
        of_items = _with_labelled_pairs(state, of_items, fan_out)
    if len(of_items) > _MOST_OUTNUMBERED * len(of_queries):
        of_queries = of_queries.take(np.zeros(0, int))

    scorer = Scorer(profiler, same_kind=same_kind)
    materials = []
    for judged in filter(len, (of_items, of_queries)):
        if _pairs_join_kinds(state, profile, judged):
            scorer = replace(scorer, same_kind=True)
            continue
        with progress.step("Learning which pairs are the same", quiet=len(judged) < _QUICKLY_LEARNED_PAIRS):
            material = _gather(state, profiler, judged, fan_out)
            model, _ = fit_pair_model(material.lessons)
        materials.append(material)
        if judged.queries is None:
            scorer = replace(scorer, between_items=model)
        else:
            scorer = replace(scorer, with_queries=model, claims=material.claims)
    return scorer, materials


def _labelled(state: State, positions: Array) -> Array:
    return not_none(state.labels(positions))


def _labels_join_kinds(state: State, profile: Profile, positions: Array) -> bool:
    rows = np.flatnonzero(_labelled(state, positions))
    rows = np.random.default_rng(0).permutation(rows)
    codes = state.codes(positions[rows])
    order = np.argsort(codes, kind="stable")
    alike = np.flatnonzero(np.diff(codes[order]) == 0)
    return join_kinds(profile, rows[order[alike]], rows[order[alike + 1]], profile)


def _pairs_join_kinds(state: State, unrelated: Profile, judged: Judged) -> bool:
    matches = np.flatnonzero(judged.similar)
    if not len(matches):
        return False
    judged = judged.take(matches[sample(len(matches), _PAIRS_TO_TELL_KIND, np.random.default_rng(0))])
    if judged.queries is None:
        return join_kinds(*profile_of(state, unrelated.profiler, judged.first, judged.second), unrelated)
    table = Table.concatenate([judged.queries.take(judged.first), state.table(judged.second)])
    rows = np.arange(len(judged))
    return join_kinds(Profile(unrelated.profiler, table), rows, rows + len(judged), unrelated)


def _with_labelled_pairs(state: State, judged: Judged, fan_out: FanOut | None) -> Judged:
    """Where each label names one thing, a labelled item and a labelled candidate are as good as a judged pair."""
    positions = state.sample(PROFILED_ROWS)
    positions = positions[_labelled(state, positions)]
    if len(positions) < 2:
        return judged
    positions = positions[sample(len(positions), _LABELLED_ROWS, np.random.default_rng(0))]
    candidates = candidates_of_items(state, positions, fan_out)
    first = np.repeat(positions, candidates.shape[1])
    second = candidates.ravel()
    labelled = Judged(first, second, state.codes(first) == state.codes(second))
    labelled = labelled.take(_labelled(state, second) & (judged.verdicts(first, second) == 0))
    return Judged(*judged.edges.joined(labelled.edges))


def _gather(state: State, profiler: Profiler, judged: Judged, fan_out: FanOut | None) -> _Material:
    rng = np.random.default_rng(0)
    anchors = np.unique(judged.first)
    anchors = anchors[sample(len(anchors), _MOST_JUDGED_ROWS, rng)]
    chosen = np.flatnonzero(np.isin(judged.first, anchors))
    used = judged.take(chosen[sample(len(chosen), _MOST_JUDGED_PAIRS, rng)])
    if judged.queries is None:
        anchors = np.union1d(anchors, state.sample(_UNJUDGED_ROWS))
        rows = state.table(anchors)
        candidates = candidates_of_items(state, anchors, fan_out)
    else:
        rows = judged.queries.take(anchors)
        candidates = candidates_of_queries(state, rows, fan_out)

    shortlists, second = shortlists_of(state, profiler, rows, candidates, used.second)
    pairs = JudgedPairs(np.searchsorted(anchors, used.first), second, used.similar, _keys(state, used))
    known = judged.implied(np.broadcast_to(anchors[:, None], candidates.shape), candidates)
    claims = None if judged.queries is None else shortlists.claims()
    return _Material(shortlists, gather_lessons(shortlists, pairs, claims, known), claims)


def _keys(state: State, judged: Judged) -> Array:
    """For each pair with its verdict, a number that outlasts positions."""

    def of_items(positions: Array) -> Array:
        return np.array([zlib.crc32(ascii(id).encode()) for id in state.ids(positions).tolist()], np.uint64)

    if judged.queries is None:
        first = of_items(judged.first)
    else:
        first = query_keys(state, judged.queries).view(np.uint64)[judged.first]
    return np.asarray(mix(first) + mix(of_items(judged.second)) + judged.similar.astype(np.uint64))
