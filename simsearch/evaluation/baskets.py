"""Evaluating a collection on baskets, beside the plain distance and the best sellers."""

from typing import Any

import numpy as np

from simsearch.answers import measures
from simsearch.errors import SimsearchError, option, warn
from simsearch.evaluation.baseline import index_recall, plain_ranker, search_exactly
from simsearch.index import ranking
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array
from simsearch.numeric.statistics import gain_margins
from simsearch.search.pipeline import find_hits
from simsearch.search.request import Request
from simsearch.search.session import Session
from simsearch.storage.events import all_events, live_keys
from simsearch.tables.events import Events
from simsearch.training.basket_test import HELD_OUT_SHARE, BasketTest


def on_baskets(session: Session, given: Events | None, k: int) -> dict[str, Any]:
    """On the events that are given, or else on the held-out baskets, under the shadow, which never saw them."""
    state = session.state
    positions, keys = live_keys(state)
    stored = all_events(state) or Events(keys[:0], keys[:0])
    known = stored.among(keys)
    if given is None:
        held = known.split_hashes(state.trained.options.seed) < HELD_OUT_SHARE
        if not held.any() or (state.trained.learned and state.current.shadow is None):
            raise SimsearchError(f"No baskets were held out of training. Give others, with {option('--events')}.")
        tested = known.take(held)
        known = known.take(~held)
    else:
        if seen := len(given) - len(given.without(stored)):
            warn(f"{seen:,} of these events are stored already, so the figures may be too good. Give other baskets.")
        tested = given.among(keys)
        if not len(tested):
            raise SimsearchError(
                f"No basket holds two known items, so there is nothing to test. Check {option('--by')}."
            )
    test = BasketTest.of(tested)
    own = positions[test.asked]
    queries = state.table(own)

    def hits_of(ranker: Ranker) -> Array:
        request = Request(k + 1)
        if ranker is state.ranker:
            found = find_hits(state, queries, request._replace(model_only=False), session.fan_out)
        else:
            found = search_exactly(ranker, state, queries, request)
        return np.asarray(np.searchsorted(positions, ranking.without(found, own)[1]))

    sides = {
        "learned": hits_of(state.current.unbiased if given is None and state.current.shadow else state.ranker),
        "baseline": hits_of(plain_ranker(state)),
        "best_sellers": test.best_sellers(known.counts, k),
    }
    terms = {name: test.terms(hits, k) for name, hits in sides.items()}
    return {
        "queries": len(test.rows),
        "baskets": len(np.unique(test.numbers)),
        "k": k,
        **{name: measures.means(terms[name]) | {"variety": test.variety(hits)} for name, hits in sides.items()},
        "margins": gain_margins(terms["baseline"], terms["learned"], test.numbers),
        "best_sellers_margins": gain_margins(terms["best_sellers"], terms["learned"], test.numbers),
        "index_recall": index_recall(state, queries, k, session.fan_out),
    }
