"""Record linkage: for each query row, the item that is the same thing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simsearch import progress
from simsearch.matching.correction import probability_of
from simsearch.matching.linkage import BLOCK_QUERIES, Linkage
from simsearch.matching.scorer import Scorer
from simsearch.matching.self_training import Rivalry
from simsearch.matching.shortlists import Shortlists, ranks
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, factorize
from simsearch.numeric.pairs import Pairs
from simsearch.search.pipeline import find_hits
from simsearch.search.request import Request
from simsearch.storage.judgements import row_keys, stored_queries
from simsearch.tables import Table
from simsearch.tables.pairs import IdPairs

_FEWEST_ROWS_TO_LEARN_FROM = 20
_RUNNERS_UP = 5  # one to one, a row whose best item is taken falls back on the next


def assign(
    scorer: Scorer, linkage: Linkage, feedback: Sequence[IdPairs], least: float, one_to_one: bool
) -> tuple[Pairs, Array]:
    """(at most one item for each query row with its probability, those pairs' terms).

    One to one, it is greedy: the likeliest go first.
    """
    spare = _items_for_copies(linkage) if one_to_one else Pairs()
    found = list(likeliest(scorer, linkage, feedback, spare))
    options = Pairs().joined(*(pairs for pairs, _ in found))
    order = np.argsort(-options.values.round(3), kind="stable")
    chosen: dict[int, int] = {}
    taken = set()
    enough = (probability_of(options.values) >= least).tolist()
    for place, (row, item, log_odds) in zip(order.tolist(), options.take(order).triples(), strict=True):
        if row in chosen or (item in taken and log_odds < np.inf):
            continue
        chosen[row] = place
        if one_to_one and enough[place]:
            taken.add(item)
    places = np.fromiter(chosen.values(), np.int64)
    best = options.take(places)
    return replace(best, values=probability_of(best.values)), np.concatenate([terms for _, terms in found])[places]


def likeliest(
    scorer: Scorer, linkage: Linkage, feedback: Sequence[IdPairs], spare: Pairs
) -> Iterator[tuple[Pairs, Array]]:
    """A block at a time: (a few items for each query row with their log-odds, those pairs' terms).

    A pair judged the same has infinite log-odds, and one judged different is left out. The `spare` pairs are kept.
    """
    assert linkage.queries is not None
    count = len(linkage.queries)
    linkage, learns = _with_judged_rows(scorer, linkage, feedback)
    judged = linkage.judged(feedback)
    taught = judged.take(np.isin(linkage.keys(judged), scorer.judged)) if len(judged) else judged  # at a retrain
    wanted = judged.joined(spare.take(linkage.verdicts(judged, spare.first, spare.second) == 0))

    total = len(linkage.queries or ())
    stride = -(-total // BLOCK_QUERIES)
    learned = None
    with progress.step("Matching", total, quiet=stride == 1) as advance, parallel.serial_blas():
        for start in range(stride):
            rows = np.arange(start, total, stride)  # so that the first block stands for them all
            own = wanted.take(wanted.first % stride == start)
            shortlists = Shortlists.of(scorer, linkage, rows, own)
            first, second = shortlists.pairs
            verdicts = linkage.verdicts(judged, first, second)
            if learns:
                rivalry = Rivalry(shortlists, linkage.verdicts(taught, first, second))
                learned = learned or rivalry.learn()
                terms = rivalry.terms(learned)
            else:
                terms = shortlists.terms()
            log_odds = np.where(verdicts, np.copysign(np.inf, verdicts), terms.sum(axis=1))
            kept = (ranks(first, log_odds) < _RUNNERS_UP) | (np.arange(len(first)) < len(own))
            kept &= (verdicts >= 0) & (first < count)
            yield Pairs(first, second, log_odds).take(kept), terms[kept]
            advance(len(rows))


def _with_judged_rows(scorer: Scorer, linkage: Linkage, feedback: Sequence[IdPairs]) -> tuple[Linkage, bool]:
    """Whether the queries can teach more than the scorer has learned. If so, the rows judged earlier join them."""
    assert linkage.queries is not None
    ranker = linkage.state.ranker
    given = set(row_keys(linkage.queries, ranker.schema.features))
    judged = stored_queries(feedback) or linkage.queries.take(slice(0))
    elsewhere = [row for row, key in enumerate(row_keys(judged, ranker.schema.features)) if key not in given]
    unjudged = len(given) - len(judged) + len(elsewhere)
    if len(given) < _FEWEST_ROWS_TO_LEARN_FROM or unjudged < len(scorer.claims):
        return linkage, False
    if not elsewhere or scorer.with_queries is None:
        return linkage, True
    queries = Table.concatenate([ranker.view.with_costly_features(linkage.queries), judged.take(np.array(elsewhere))])
    return replace(linkage, queries=queries), True


def _items_for_copies(linkage: Linkage) -> Pairs:
    """Equal rows have the same few candidates. Where they are more than those, each gets a further item to itself."""
    assert linkage.queries is not None
    state = linkage.state
    codes = factorize(row_keys(linkage.queries, state.ranker.schema.features))[1]
    found = []
    for code in np.flatnonzero(np.bincount(codes) > _RUNNERS_UP):
        rows = np.flatnonzero(codes == code)
        query = state.ranker.view.with_costly_features(linkage.left(rows[:1]))
        hits = find_hits(state, query, Request(len(rows), model_only=False), linkage.fan_out)[1][0]
        found.append(Pairs(rows[: len(hits)], hits, np.zeros(len(hits), bool)))
    return Pairs().joined(*found)
