"""More like these, and less like those."""

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.index import ranking
from simsearch.numeric.arrays import Array
from simsearch.search.item_scores import scores_with
from simsearch.search.pipeline import FanOut, find_hits
from simsearch.search.request import Request
from simsearch.storage.state import State

MOST_EXAMPLES = 1000

_UNLIKE_WEIGHT = 0.5  # as in Rocchio's rule, what is wanted counts for more than what is not
_POOL = 1000  # candidates, shared among the liked items


def weigh_examples(liked: Array, unliked: Array) -> tuple[Array, Array]:
    """(their positions, the liked ones first; what each one's score counts for)."""
    liked = np.unique(liked)
    unliked = np.unique(unliked)
    count = len(liked) + len(unliked)
    if count > MOST_EXAMPLES:
        raise SimsearchError(f"That is {count:,} items to go by, and the limit is {MOST_EXAMPLES:,}. Give fewer.")
    weights = np.full(count, 1 / len(liked))
    weights[len(liked) :] = -_UNLIKE_WEIGHT / max(len(unliked), 1)
    return np.concatenate([liked, unliked]), weights


def recommend_items(
    state: State, examples: Array, weights: Array, request: Request, fan_out: FanOut | None
) -> tuple[Array, Array]:
    """(scores, positions), of shape (1, hits). The candidates are the liked items' neighbours, or all if exact."""
    liked = examples[weights > 0]
    depth = max(_POOL // len(liked), 2 * request.k) + len(examples)
    if request.exact:
        liked = liked[:1]
        depth = state.live
    neighbors = find_hits(state, state.table(liked), request._replace(k=depth), fan_out)[1]
    pool = np.setdiff1d(neighbors, examples)
    if not len(pool):
        return np.zeros((1, 0)), np.zeros((1, 0), np.int64)
    scores = np.concatenate([weights @ block for block in scores_with(state, state.table(examples), pool)])
    best, places = ranking.top(scores[None], request.k)
    return best, pool[places]
