"""The duplicates in one table: set exact copies aside, find candidates, score them, and cluster."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.errors import listed, option, warn
from simsearch.matching.blocking import HOPELESS_COSINE, QUICK, THOROUGH, candidate_pairs, chains
from simsearch.matching.clusters import find_clusters
from simsearch.matching.comparers import EQUAL
from simsearch.matching.correction import probability_of
from simsearch.matching.linkage import BLOCK_QUERIES, Linkage
from simsearch.matching.profiles import Profile
from simsearch.matching.profiling import PROFILED_ROWS, fit_profiler
from simsearch.matching.scorer import Scorer
from simsearch.matching.scorer_fitting import fit_untaught
from simsearch.matching.verdicts import scorer_of
from simsearch.model.trained import Options
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, blocks, sample
from simsearch.numeric.pairs import Pairs, distinct_pairs, unordered_keys, with_each
from simsearch.search.session import Session
from simsearch.tables import Dataset, Table

_SMALL_TABLE_ROWS = 20_000  # up to here, the most thorough search takes seconds
_THREAD_QUERIES = 500  # milliseconds of work, since a server's scan can give way only between blocks
_BLOCK_PAIRS = 100_000
_INSPECTED_PAIRS = 5000
_OFTEN = 10
_LEAST_PROBABILITY = 0.01  # a pair with less adds nothing to a cluster's mean


class Duplicates(NamedTuple):
    typical: Array
    """For each row, the most typical row of its cluster."""
    probabilities: Array
    """That the row belongs with the others in its cluster or, if it is alone, with no other."""
    explanations: list[dict[str, float]] | None


def in_collection(session: Session, positions: Array, table: Table, least: float, explain: bool) -> Duplicates:
    """`positions` are those of all the items, and `table` has their rows."""
    scorer = scorer_of(session)
    linkage = Linkage.of(session)
    judged = linkage.judged(session.store.feedback())
    judged = Pairs(np.searchsorted(positions, judged.first), np.searchsorted(positions, judged.second), judged.similar)
    find_pairs = None
    if session.state.indexing.most_rows is not None or not scorer.profiler.mostly_text:
        find_pairs = functools.partial(_neighbors, linkage, positions)
    return _find_duplicates(scorer, table, judged, least, explain, find_pairs)


def in_text_table(items: Dataset, options: Options, least: float, explain: bool) -> Duplicates | None:
    """By blocking, with no index, which would take longer than all the rest. None unless the rows are mostly text."""
    count = len(items.table)
    table = items.table.take(sample(count, PROFILED_ROWS, np.random.default_rng(0)))
    profiler = fit_profiler(table, items.schema, options)
    if not profiler.mostly_text:
        return None
    names = listed(dict.fromkeys(comparer.name for comparer in profiler.comparers))
    progress.note(f"Comparing {count:,} rows by: {names}. {option('--columns')} chooses others.")
    return _find_duplicates(fit_untaught(Profile(profiler, table), count), items.table, Pairs(), least, explain)


def _neighbors(linkage: Linkage, positions: Array, rows: Array) -> tuple[Array, Array]:
    """Each of some rows with its candidates from the index. `positions` holds each row's."""
    found = []
    with progress.step("Finding candidates", len(rows), quiet=len(rows) <= BLOCK_QUERIES) as advance:
        for block in blocks(len(rows), min(_THREAD_QUERIES * parallel.thread_count(), BLOCK_QUERIES)):
            found.append(linkage.candidates(positions[rows[block]]))
            advance(len(found[-1]))
    return with_each(rows, np.searchsorted(positions, np.concatenate(found)))


def _find_duplicates(
    scorer: Scorer,
    table: Table,
    judged: Pairs,
    least: float,
    explain: bool,
    find_pairs: Callable[[Array], tuple[Array, Array]] | None = None,
) -> Duplicates:
    """`find_pairs` gives some rows' candidate pairs. Without it, they are rows that share rare words."""
    profile = Profile(scorer.profiler, table)
    count = len(table)
    quiet = count <= _SMALL_TABLE_ROWS
    with progress.step("Reading the cells", quiet=quiet):
        originals = _originals(scorer, profile)
    named = np.union1d(judged.first, judged.second)
    stand_ins = originals.copy()
    stand_ins[named] = named  # a verdict on a row is none on its copies
    rows = np.flatnonzero(stand_ins == np.arange(count))

    if find_pairs is None:
        breadth = THOROUGH if len(rows) <= _SMALL_TABLE_ROWS else QUICK
        first, second = candidate_pairs(profile, rows, breadth, quiet=quiet)
    else:
        first, second = find_pairs(rows)
    if judged.similar.any():  # they may have taught that one column alone decides
        first, second = np.append([first, second], chains(profile, rows), axis=1)
    first, second = distinct_pairs(np.append(stand_ins[first], named), np.append(stand_ins[second], originals[named]))
    unjudged = ~np.isin(unordered_keys(first, second), unordered_keys(judged.first, judged.second))
    scored = _scored(scorer, profile, first[unjudged], second[unjudged], judged.take(judged.similar), quiet)
    scored = scored.take(scored.values >= min(_LEAST_PROBABILITY, least))

    def probabilities_of(first: Array, second: Array) -> Array:
        return probability_of(scorer.terms(profile, first, second).sum(axis=1))

    with progress.step("Clustering", quiet=quiet):
        clusters = find_clusters(count, scored, judged, least, probabilities_of)[stand_ins]
    _warn_of_contradictions(clusters, judged)
    copies = np.flatnonzero(stand_ins != np.arange(count))
    known = scored.joined(judged.take(judged.similar), Pairs(copies, stand_ins[copies], np.ones(len(copies))))
    typical, probabilities = _medoids(clusters, known)
    others = np.flatnonzero(typical != np.arange(count))
    if scorer.between_items is None:
        _warn_of_variants(profile, others[:_INSPECTED_PAIRS], typical[others[:_INSPECTED_PAIRS]])
    explanations = None
    if explain:
        explanations = scorer.explained_at(others, scorer.terms(profile, others, typical[others]), count)
    return Duplicates(typical, probabilities, explanations)


def _originals(scorer: Scorer, profile: Profile) -> Array:
    """For each row, the first that has the same cleaned cells. A row that is too empty to tell is no one's copy."""
    originals = profile.originals.copy()
    copies = np.flatnonzero(originals != np.arange(len(originals)))
    too_empty = copies[scorer.untaught.terms(profile, copies, originals[copies]).sum(axis=1) < 0]
    originals[too_empty] = too_empty
    return originals


def _scored(scorer: Scorer, profile: Profile, first: Array, second: Array, same: Pairs, quiet: bool) -> Pairs:
    # Judged matches may show that rows with less in common are one thing.
    hopeless = (profile.cosines(same.first, same.second) / 2).min(initial=HOPELESS_COSINE)
    sift = len(profile.table) > _SMALL_TABLE_ROWS and scorer.profiler.by_text.all()
    with progress.step("Comparing pairs", len(first), quiet=quiet) as advance:

        def score(block: slice) -> Array:
            left = first[block]
            right = second[block]
            log_odds = np.full(len(left), -np.inf)
            hopeful = np.ones(len(left), bool)
            if sift:
                hopeful = profile.cosines(left, right) >= hopeless
            log_odds[hopeful] = scorer.terms(profile, left[hopeful], right[hopeful]).sum(axis=1)
            advance(len(left))
            return probability_of(log_odds)

        # The first block is scored alone. It fills the profile's caches, which threads would each fill again.
        spans = list(blocks(len(first), _BLOCK_PAIRS))
        parts = [*map(score, spans[:1]), *parallel.run(score, spans[1:])]
    return Pairs(first, second, np.concatenate([np.zeros(0), *parts]))


def _warn_of_variants(profile: Profile, first: Array, second: Array) -> None:
    """A column of a few values in which duplicates never agree may name their source, or be a shirt's size."""
    pairs = profile.agreements(first, second)
    seen = np.count_nonzero(~np.isnan(pairs.closeness) & (pairs.repeats >= _OFTEN), axis=0)
    differs = (seen >= _OFTEN) & ((pairs.levels == EQUAL).sum(axis=0) * _OFTEN < seen)
    if differs.any():
        names = listed(each.name for each in itertools.compress(profile.profiler.comparers, differs))
        warn(
            f"Rows that are taken for one thing nearly always differ in: {names}. "
            "If that makes them different things, judge some such pairs and retrain."
        )


def _warn_of_contradictions(clusters: Array, judged: Pairs) -> None:
    parted = np.count_nonzero(judged.similar & (clusters[judged.first] != clusters[judged.second]))
    if parted:
        warn(
            f"{parted:,} of the pairs judged the same were kept apart, because joining them would join a pair judged "
            "different. List the judgements, and withdraw the wrong ones."
        )


def _medoids(clusters: Array, edges: Pairs) -> tuple[Array, Array]:
    """(`typical`, `probabilities`), as in `Duplicates`."""
    count = len(clusters)
    edges = edges.joined(Pairs(edges.second, edges.first, edges.values))
    inside = edges.take(clusters[edges.first] == clusters[edges.second])
    sums = np.bincount(inside.first, inside.values, count)
    ties = np.bincount(inside.first, minlength=count)
    strongest = np.zeros(count)
    np.maximum.at(strongest, edges.first, edges.values)

    order = np.lexsort((-sums.round(6), clusters))
    typical = order[np.searchsorted(clusters[order], clusters)]
    return typical, np.where(ties > 0, sums / np.maximum(ties, 1), 1 - strongest)
