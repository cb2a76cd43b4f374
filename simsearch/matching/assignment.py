"""Record linkage: for each query row, the item that is the same thing."""

import numpy as np

from simsearch import progress
from simsearch.index import ranking
from simsearch.matching.linkage import BLOCK_QUERIES, Linkage
from simsearch.matching.scorer import Scorer, probability_of
from simsearch.numeric.arrays import blocks
from simsearch.numeric.pairs import Pairs

_JUDGED_SAME = 2.0  # stands for the probability of a judged match, so that it comes before any other
_RUNNERS_UP = 5  # one to one, a row whose best item is taken falls back on the next


def assign(scorer: Scorer, linkage: Linkage, judged: Pairs, least: float, one_to_one: bool) -> Pairs:
    """At most one item for each query row, with its probability. One to one, it is greedy: the likeliest go first."""
    options = _likeliest(scorer, linkage, judged)
    options = options.take(np.argsort(-options.values, kind="stable"))
    chosen: dict[int, int] = {}
    taken = set()
    for place, (row, item, probability) in enumerate(options.triples()):
        if row in chosen or (item in taken and probability != _JUDGED_SAME):
            continue
        chosen[row] = place
        if one_to_one and probability >= least:
            taken.add(item)
    best = options.take(np.fromiter(chosen.values(), np.int64))
    return Pairs(best.first, best.second, np.minimum(best.values, 1))


def _likeliest(scorer: Scorer, linkage: Linkage, judged: Pairs) -> Pairs:
    """A few items for each query row, with their probabilities. Those judged different are left out."""
    count = len(linkage.queries or ())
    found = []
    with progress.step("Matching", count, quiet=count <= BLOCK_QUERIES) as advance:
        for block in blocks(count, BLOCK_QUERIES):
            rows = np.arange(block.start, block.stop)
            shortlists, _ = linkage.shortlists(scorer.profiler, rows)
            positions = shortlists.positions
            log_odds = scorer.query_terms(shortlists, *shortlists.pairs).sum(axis=1).reshape(positions.shape)
            log_odds, places = ranking.top(log_odds, positions.shape[1])
            second = np.take_along_axis(positions, places, axis=1)
            first = np.broadcast_to(rows[:, None], second.shape)
            unjudged = linkage.verdicts(judged, first, second) == 0
            leading = unjudged & (unjudged.cumsum(axis=1) <= _RUNNERS_UP)
            found.append(Pairs(first[leading], second[leading], probability_of(log_odds[leading])))
            advance(len(rows))
    same = judged.take(judged.similar)
    return Pairs(same.first, same.second, np.full(len(same), _JUDGED_SAME)).joined(*found)
