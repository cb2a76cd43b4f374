"""Fitting a collection's pair scorer: at a build with pairs, at a retrain, or in memory for a question."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from simsearch import progress
from simsearch.matching.judged import has_classes
from simsearch.matching.linkage import Linkage
from simsearch.matching.pair_model import Lessons, fit_pair_model, gather_lessons
from simsearch.matching.profiles import Profile, Profiler
from simsearch.matching.profiling import PROFILED_ROWS, fit_profiler, join_kinds
from simsearch.matching.scorer import Scorer, probability_of
from simsearch.matching.shortlists import Claims, Shortlists
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, mix, not_none, sample
from simsearch.numeric.folds import k_fold, shuffled_keys
from simsearch.numeric.pairs import Pairs, with_each
from simsearch.numeric.statistics import standard_error
from simsearch.search.pipeline import FanOut
from simsearch.storage.judgements import between_items, stored_queries, with_stored_queries
from simsearch.storage.state import State
from simsearch.tables.pairs import IdPairs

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
    keys: Array
    """Of the judged pairs, as in `PairModel.judged`."""
    claims: Claims | None


def fit_scorer(state: State, feedback: Sequence[IdPairs], fan_out: FanOut | None = None) -> Scorer:
    """From the items, their labels and the judgements that stand. The state's ranker only finds candidates."""
    return _fit(state, feedback, fan_out)[0]


def refit_scorer(state: State, feedback: Sequence[IdPairs]) -> tuple[Scorer, ScorerComparison | None]:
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
    unseen = ~np.isin(material.keys, model.judged if model else [])
    if material.claims is None:
        before = old.item_terms(shortlists.profile, judged.first[unseen], judged.second[unseen])
    else:
        before = old.query_terms(shortlists, judged.first[unseen], judged.second[unseen])

    after = np.zeros(len(judged))
    order = np.zeros(len(judged), int)
    order[unseen] = shuffled_keys(np.flatnonzero(unseen), 0).argsort()
    for train, test in k_fold(order, _FOLDS, "rank", among=unseen):
        if test.any():
            after[test] = fit_pair_model(material.lessons, train)[1][test]
    return np.array([before.sum(axis=1), after[unseen], judged.similar[unseen]])


@parallel.serial_blas()
def _fit(state: State, feedback: Sequence[IdPairs], fan_out: FanOut | None) -> tuple[Scorer, list[_Material]]:
    positions = state.sample(PROFILED_ROWS)
    table = state.table(positions)
    profiler = fit_profiler(table, state.ranker.schema, state.trained.options, state.live, state.ranker.view)
    profile = Profile(profiler, table)

    items = Linkage(state, None, fan_out)
    queries = Linkage(state, stored_queries(feedback), fan_out)
    of_items = between_items(state, feedback)
    of_queries = with_stored_queries(state, feedback)
    same_kind = has_classes(state) or _labels_join_kinds(state, profile, positions)
    if not same_kind:
        of_items = _with_labelled_pairs(items, of_items)
    if len(of_items) > _MOST_OUTNUMBERED * len(of_queries):
        of_queries = Pairs()

    scorer = Scorer(profiler, same_kind=same_kind)
    materials = []
    for linkage, judged in ((items, of_items), (queries, of_queries)):
        if not len(judged):
            continue
        if _pairs_join_kinds(linkage, profile, judged):
            scorer = replace(scorer, same_kind=True)
            continue
        with progress.step("Learning which pairs are the same", quiet=len(judged) < _QUICKLY_LEARNED_PAIRS):
            material = _gather(linkage, profiler, judged)
            model, _ = fit_pair_model(material.lessons)
        model = replace(model, judged=np.unique(material.keys))
        materials.append(material)
        if linkage is items:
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


def _pairs_join_kinds(linkage: Linkage, unrelated: Profile, judged: Pairs) -> bool:
    matches = judged.take(judged.similar)
    if not len(matches):
        return False
    matches = matches.take(sample(len(matches), _PAIRS_TO_TELL_KIND, np.random.default_rng(0)))
    return join_kinds(*linkage.prepared(unrelated.profiler, matches.first, matches.second), unrelated)


def _with_labelled_pairs(items: Linkage, judged: Pairs) -> Pairs:
    """Where each label names one thing, a labelled item and a labelled candidate are as good as a judged pair."""
    state = items.state
    positions = state.sample(PROFILED_ROWS)
    positions = positions[_labelled(state, positions)]
    if len(positions) < 2:
        return judged
    positions = positions[sample(len(positions), _LABELLED_ROWS, np.random.default_rng(0))]
    first, second = with_each(positions, items.candidates(positions))
    labelled = Pairs(first, second, state.codes(first) == state.codes(second))
    return judged.joined(labelled.take(_labelled(state, second) & (items.verdicts(judged, first, second) == 0)))


def _gather(linkage: Linkage, profiler: Profiler, judged: Pairs) -> _Material:
    rng = np.random.default_rng(0)
    anchors = np.unique(judged.first)
    anchors = anchors[sample(len(anchors), _MOST_JUDGED_ROWS, rng)]
    used = judged.take(np.isin(judged.first, anchors))
    used = used.take(sample(len(used), _MOST_JUDGED_PAIRS, rng))
    if linkage.queries is None:
        anchors = np.union1d(anchors, linkage.state.sample(_UNJUDGED_ROWS))

    shortlists, second = linkage.shortlists(profiler, anchors, used.second)
    pairs = Pairs(np.searchsorted(anchors, used.first), second, used.similar)
    candidates = shortlists.positions
    known = linkage.implied_verdicts(judged, np.broadcast_to(anchors[:, None], candidates.shape), candidates)
    if linkage.queries is None:
        claims = None
        left_keys = _id_hashes(linkage.state, used.first)
    else:
        claims = shortlists.claims()
        left_keys = shortlists.keys.view(np.uint64)[pairs.first]
    keys = mix(left_keys) + mix(_id_hashes(linkage.state, used.second)) + used.similar.astype(np.uint64)
    return _Material(shortlists, gather_lessons(shortlists, pairs, claims, known), keys, claims)


def _id_hashes(state: State, positions: Array) -> Array:
    return np.array([zlib.crc32(ascii(id).encode()) for id in state.ids(positions).tolist()], np.uint64)
