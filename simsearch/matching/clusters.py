"""From scored pairs to clusters, by average linkage.

Two clusters merge only if their rows match on average, so one row that resembles both does not chain them together.
The average is the root mean square of the probabilities, since two sparse records of one thing may share little.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from simsearch.numeric.arrays import Array, ranges
from simsearch.numeric.pairs import Pairs, components, distinct_pairs

_JUDGED_SAME = 1e30  # as a sum of probabilities, it outweighs any but that of a pair judged different
_JUDGED_DIFFERENT = -np.inf
_SAMPLED_PAIRS = 25  # between two clusters, to estimate their mean probability
_MOST_PASSES = 20  # a cluster that is still growing at least doubles in each


def find_clusters(
    count: int, scored: Pairs, judged: Pairs, least: float, probabilities_of: Callable[[Array, Array], Array]
) -> Array:
    """For each of `count` rows, the number of one row of its cluster.

    `scored` holds probabilities, and `judged` the user's verdicts. A pair that was not scored first counts as no
    match. Where that may have kept two clusters apart, `probabilities_of` is asked about pairs between them.
    """
    squares = Pairs(scored.first, scored.second, scored.values**2)
    return _by_mean(count, squares, judged, least**2, lambda first, second: probabilities_of(first, second) ** 2)


def _by_mean(
    count: int, scored: Pairs, judged: Pairs, least: float, probabilities_of: Callable[[Array, Array], Array]
) -> Array:
    verdicts = Pairs(judged.first, judged.second, np.where(judged.similar, _JUDGED_SAME, _JUDGED_DIFFERENT))
    strong = scored.take(scored.values >= least)
    component = components(count, strong.joined(verdicts.take(judged.similar)))
    edges = scored.joined(verdicts)
    clusters = _merge(edges.take(component[edges.first] == component[edges.second]), np.ones(count, int), least)

    forbidden = verdicts.take(~judged.similar)
    rng = np.random.default_rng(0)
    changed = np.bincount(clusters, minlength=count) > 1
    for _ in range(_MOST_PASSES):
        first, second = distinct_pairs(clusters[strong.first], clusters[strong.second])
        open_again = changed[first] | changed[second]
        if not open_again.any():
            break
        sizes = np.bincount(clusters, minlength=count)
        links = _measured(clusters, first[open_again], second[open_again], probabilities_of, rng)
        links = links.joined(Pairs(clusters[forbidden.first], clusters[forbidden.second], forbidden.values))
        clusters = _merge(links, sizes, least)[clusters]
        changed = np.bincount(clusters, minlength=count) > sizes
    return clusters


def _measured(
    clusters: Array,
    first: Array,
    second: Array,
    probabilities_of: Callable[[Array, Array], Array],
    rng: np.random.Generator,
) -> Pairs:
    """Between pairs of clusters, the sum of the probabilities of all their pairs: exact if those are few."""
    sizes = np.bincount(clusters, minlength=len(clusters))
    members = np.argsort(clusters, kind="stable")
    starts = np.cumsum(sizes) - sizes
    possible = sizes[first] * sizes[second]
    counts = np.minimum(possible, _SAMPLED_PAIRS)
    links = np.repeat(np.arange(len(first)), counts)
    in_turn = ranges(np.zeros_like(counts), counts)
    chosen = np.where(possible[links] > _SAMPLED_PAIRS, rng.integers(possible[links]), in_turn)
    left, right = np.divmod(chosen, sizes[second][links])
    probabilities = probabilities_of(members[starts[first][links] + left], members[starts[second][links] + right])
    return Pairs(first, second, np.bincount(links, probabilities) / counts * possible)


def _merge(edges: Pairs, given_sizes: Array, least: float) -> Array:
    """Merge the two nodes with the highest mean, while that is at least `least`. Returns what each node ended in.

    An edge's value is the sum of the probabilities between its nodes' rows.
    """
    sizes = given_sizes.tolist()
    sums: dict[int, dict[int, float]] = defaultdict(dict)
    for one, other, value in edges.triples():
        if one != other:
            sums[one][other] = sums[other][one] = sums[one].get(other, 0.0) + value

    def mean(one: int, other: int) -> float:
        return float(sums[one].get(other, 0.0) / (sizes[one] * sizes[other]))

    queue = [(-mean(one, other), one, other) for one, row in sums.items() for other in row if one < other]
    queue = [entry for entry in queue if -entry[0] >= least]
    heapq.heapify(queue)
    merges = []
    while queue:
        queued, one, other = heapq.heappop(queue)
        now = mean(one, other)
        if now < least:
            continue
        if now < -queued:  # one of the two has grown since
            heapq.heappush(queue, (-now, one, other))
            continue
        if len(sums[one]) < len(sums[other]):
            one, other = other, one
        merges.append((other, one))
        sizes[one] += sizes[other]
        for third, value in sums.pop(other).items():
            del sums[third][other]
            if third != one:
                sums[one][third] = sums[third][one] = sums[one].get(third, 0.0) + value
                if mean(one, third) >= least:
                    heapq.heappush(queue, (-mean(one, third), one, third))

    ends = list(range(len(sizes)))
    for absorbed, into in reversed(merges):
        ends[absorbed] = ends[into]
    return np.array(ends, np.int64)
