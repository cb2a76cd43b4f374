"""The duplicates in one table: set exact copies aside, find candidates, score them, and cluster."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.errors import warn
from simsearch.matching.blocking import QUICK, THOROUGH, candidate_pairs, distinct_pairs, pair_keys
from simsearch.matching.clusters import Edges, find_clusters
from simsearch.matching.profiles import Profile
from simsearch.matching.scorer import Scorer, probability_of
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, blocks

_SMALL_TABLE_ROWS = 20_000  # up to here, the most thorough search takes seconds
_BLOCK_PAIRS = 100_000
_HOPELESS_LOG_ODDS = -7.0  # in a large table, a pair with less evidence is spared the learned model's costlier features
_LEAST_PROBABILITY = 0.01  # a pair with less adds nothing to a cluster's mean

FindPairs = Callable[[Array], tuple[Array, Array]]
"""From some rows to their candidate pairs."""


class Duplicates(NamedTuple):
    typical: Array
    """For each row, the most typical row of its cluster."""
    probabilities: Array
    """That the row belongs with the others in its cluster or, if it is alone, with no other."""


def find_duplicates(
    scorer: Scorer, profile: Profile, judged: Edges, least: float, find_pairs: FindPairs | None = None
) -> Duplicates:
    """Without `find_pairs`, the candidates are rows that share rare words."""
    count = len(profile.table)
    quiet = count <= _SMALL_TABLE_ROWS
    with progress.step("Reading the cells", quiet=quiet):
        originals = _originals(profile)
    named = np.union1d(judged.first, judged.second)
    stand_ins = originals.copy()
    stand_ins[named] = named  # a verdict on a row is none on its copies
    rows = np.flatnonzero(stand_ins == np.arange(count))

    if find_pairs is None:
        first, second = candidate_pairs(
            profile, rows, THOROUGH if len(rows) <= _SMALL_TABLE_ROWS else QUICK, quiet=quiet
        )
    else:
        first, second = find_pairs(rows)
    first, second = distinct_pairs(np.append(stand_ins[first], named), np.append(stand_ins[second], originals[named]))
    unjudged = ~np.isin(pair_keys(first, second), pair_keys(judged.first, judged.second))
    scored = _scored(scorer, profile, first[unjudged], second[unjudged], quiet)
    scored = scored.take(scored.values >= min(_LEAST_PROBABILITY, least))

    def probabilities_of(first: Array, second: Array) -> Array:
        return probability_of(scorer.item_terms(profile, first, second).sum(axis=1))

    with progress.step("Clustering", quiet=quiet):
        clusters = find_clusters(count, scored, judged, least, probabilities_of)[stand_ins]
    _warn_of_contradictions(clusters, judged)
    copies = np.flatnonzero(stand_ins != np.arange(count))
    known = scored.joined(judged.take(judged.values)).joined(Edges(copies, stand_ins[copies], np.ones(len(copies))))
    return _summary(clusters, known)


def _originals(profile: Profile) -> Array:
    """For each row, the first that has the same cleaned cells. A row that is too empty to tell is no one's copy."""
    rows = np.arange(len(profile.table))
    keys = np.zeros(len(rows), np.int64)
    for column in profile.columns:
        if column.comparer.weight:
            keys = np.unique(keys * len(rows) + column.codes, return_inverse=True)[1]
    originals = np.unique(keys, return_index=True)[1][keys]
    copies = np.flatnonzero(originals != rows)
    too_empty = copies[profile.evidence(copies, originals[copies]).sum(axis=1) < 0]
    originals[too_empty] = too_empty
    return originals


def _scored(scorer: Scorer, profile: Profile, first: Array, second: Array, quiet: bool) -> Edges:
    sift = scorer.between_items is not None and len(profile.table) > _SMALL_TABLE_ROWS
    with progress.step("Comparing pairs", len(first), quiet=quiet) as advance:

        def score(block: slice) -> Array:
            left = first[block]
            right = second[block]
            log_odds = np.full(len(left), -np.inf)
            hopeful = np.ones(len(left), bool)
            if sift:
                hopeful = profile.evidence(left, right).sum(axis=1) > _HOPELESS_LOG_ODDS
            log_odds[hopeful] = scorer.item_terms(profile, left[hopeful], right[hopeful]).sum(axis=1)
            advance(len(left))
            return probability_of(log_odds)

        # The first block is scored alone. It fills the profile's caches, which threads would each fill again.
        spans = list(blocks(len(first), _BLOCK_PAIRS))
        parts = [*map(score, spans[:1]), *parallel.run(score, spans[1:])]
    return Edges(first, second, np.concatenate([np.zeros(0), *parts]))


def _warn_of_contradictions(clusters: Array, judged: Edges) -> None:
    parted = np.count_nonzero(judged.values & (clusters[judged.first] != clusters[judged.second]))
    if parted:
        warn(
            f"{parted:,} of the pairs judged the same were kept apart, because joining them would join a pair judged "
            "different. List the judgements, and withdraw the wrong ones."
        )


def _summary(clusters: Array, edges: Edges) -> Duplicates:
    count = len(clusters)
    edges = edges.joined(Edges(edges.second, edges.first, edges.values))
    inside = edges.take(clusters[edges.first] == clusters[edges.second])
    sums = np.bincount(inside.first, inside.values, count)
    ties = np.bincount(inside.first, minlength=count)
    strongest = np.zeros(count)
    np.maximum.at(strongest, edges.first, edges.values)

    order = np.lexsort((-sums.round(6), clusters))
    typical = order[np.searchsorted(clusters[order], clusters)]
    return Duplicates(typical, np.where(ties > 0, sums / np.maximum(ties, 1), 1 - strongest))
