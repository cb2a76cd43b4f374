"""Uncertainty sampling: the unjudged pairs whose probabilities are nearest to a half."""

import numpy as np

from simsearch.matching.linkage import Linkage
from simsearch.matching.verdicts import deciding_scorer, pair_probabilities
from simsearch.numeric.arrays import sample
from simsearch.numeric.pairs import Pairs, with_each
from simsearch.search.session import Session
from simsearch.tables import Table

_SEARCHED_ROWS = 1500  # their candidates hold enough uncertain pairs, at a cost that does not grow with the collection
_LEADING_CANDIDATES = 10
_TIED_DECIMALS = 5  # pairs whose probabilities agree to so many are copies of one question


def most_uncertain(session: Session, queries: Table | None, count: int) -> Pairs:
    """With their probabilities. A pair that repeats a row or a question is taken only if there are no others."""
    pairs = _unjudged_candidates(session, queries, max(_SEARCHED_ROWS, 2 * count))
    certainty = np.abs(pairs.values - 0.5)
    order = np.argsort(certainty, kind="stable")
    left = "item" if queries is None else "query"
    chosen: dict[frozenset[object], int] = {}
    spare: dict[frozenset[object], int] = {}
    asked: set[object] = set()  # the chosen pairs' rows, and their probabilities
    for place, (first, second, probability) in zip(order.tolist(), pairs.take(order).triples(), strict=True):
        pair = frozenset({(left, first), ("item", second)})
        if pair in chosen or pair in spare:
            continue
        marks = {*pair, round(probability, _TIED_DECIMALS)}
        if asked.isdisjoint(marks):
            chosen[pair] = place
            asked |= marks
        else:
            spare[pair] = place
        if len(chosen) == count:
            break
    places = np.array([*chosen.values(), *spare.values()][:count], np.int64)
    return pairs.take(places[np.argsort(certainty[places], kind="stable")])


def _unjudged_candidates(session: Session, queries: Table | None, most_rows: int) -> Pairs:
    """The leading candidates of a sample of rows, with their probabilities. Each new judgement draws other rows."""
    if not session.state.live or (queries is not None and not len(queries)):
        return Pairs()
    linkage = Linkage.of(session, queries)
    judged = linkage.judged(session.store.feedback())
    if queries is None:
        rows = session.state.sample(most_rows, len(judged))
    else:
        rows = sample(len(queries), most_rows, np.random.default_rng(len(judged)))
    some, numbers = linkage.narrowed(rows)
    places, second = with_each(np.arange(len(rows)), some.candidates(numbers)[:, :_LEADING_CANDIDATES])
    unjudged = linkage.implied_verdicts(judged, rows[places], second) == 0
    if not unjudged.any():
        return Pairs()
    places = places[unjudged]
    second = second[unjudged]
    return Pairs(rows[places], second, pair_probabilities(deciding_scorer(session), some, numbers[places], second))
