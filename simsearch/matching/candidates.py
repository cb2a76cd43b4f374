"""The pair scorer as the last stage of a search, and the candidates that it is given."""

from dataclasses import dataclass

import numpy as np

from simsearch.matching.clusters import Edges
from simsearch.matching.profiles import Profile, Profiler
from simsearch.matching.scorer import Scorer
from simsearch.matching.shortlists import Shortlists
from simsearch.numeric.arrays import Array
from simsearch.search.pipeline import FanOut, Request, find_hits, search_around
from simsearch.search.reranking import Candidates
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.training.split_hash import row_draws

CANDIDATES = 20  # the ranker seldom puts a true match lower
JUDGED_SAME = 2.0  # stands for the probability of a judged match, so that it comes before any other
_MOST_ITEMS_SEARCHED_IN_FULL = 20_000
_POSTINGS = 2000  # a query reads this many, from its rarest n-grams, so its cost does not grow with the items


@dataclass(frozen=True)
class PairReranker:
    """Scores each candidate by the log-odds that it is the same thing as the query."""

    scorer: Scorer

    def depth(self, k: int) -> int:
        return CANDIDATES

    def rescore(self, state: State, queries: Table, candidates: Candidates) -> Array:
        shortlists, _ = shortlists_of(state, self.scorer.profiler, queries, candidates.positions)
        terms = self.scorer.query_terms(shortlists, *shortlists.pairs)
        return np.asarray(terms.sum(axis=1).reshape(candidates.positions.shape))


def candidates_of_queries(state: State, queries: Table, fan_out: FanOut | None) -> Array:
    """Positions, in shape (queries, candidates)."""
    return _in_turns([find_hits(state, queries, request, fan_out)[1] for request in _requests(state)])


def candidates_of_items(state: State, positions: Array, fan_out: FanOut | None) -> Array:
    """The same for items, each of which is left out of its own."""
    return _in_turns([search_around(state, positions, request, fan_out)[2] for request in _requests(state)])


def _requests(state: State) -> list[Request]:
    """A ranker can be misled by a price or by its few labels, so the rarest words are asked as well."""
    schema = state.ranker.schema
    if not any(schema.types[name] == "text" for name in schema.features):
        return [Request(CANDIDATES, model_only=False)]
    by_words = Request(CANDIDATES, budget=_POSTINGS, text_only=True)
    if state.live <= _MOST_ITEMS_SEARCHED_IN_FULL:
        return [by_words, Request(CANDIDATES)]
    by_ranker = Request(CANDIDATES, budget=_POSTINGS)
    if not state.trained.learned:  # within a budget, a plain ranker goes by the rarest words itself
        return [by_ranker]
    return [by_words, by_ranker]


def _in_turns(lists: list[Array]) -> Array:
    """Each query's best candidate from each list, then its second best, and so on, without repeats."""
    count, width = lists[0].shape
    mixed = np.stack(lists, axis=2).reshape(count, width * len(lists))
    repeated = np.tril(mixed[:, :, None] == mixed[:, None, :], -1).any(axis=2)
    return np.take_along_axis(mixed, np.argsort(repeated, axis=1, kind="stable")[:, :width], axis=1)


def shortlists_of(
    state: State, profiler: Profiler, queries: Table, candidates: Array, others: Array | None = None
) -> tuple[Shortlists, Array]:
    """(the shortlists, the rows in their profile of the `others`, which are positions of further items)."""
    named = candidates.ravel() if others is None else np.append(candidates, others)
    positions, places = np.unique(named, return_inverse=True)
    rows = places + len(queries)
    queries = state.ranker.view.with_costly_features(queries)
    shortlists = Shortlists(
        Profile(profiler, Table.concatenate([queries, state.table(positions)])),
        rows[: candidates.size].reshape(candidates.shape),
        query_keys(state, queries),
        state.ids(positions),
    )
    return shortlists, rows[candidates.size :]


def query_keys(state: State, queries: Table) -> Array:
    return row_draws(queries, state.ranker.schema.features, 0)


def profile_of(state: State, profiler: Profiler, first: Array, second: Array) -> tuple[Profile, Array, Array]:
    """A profile of the items in some pairs, and the pairs as its rows."""
    positions, rows = np.unique(np.append(first, second), return_inverse=True)
    return Profile(profiler, state.table(positions)), rows[: len(first)], rows[len(first) :]


def choose(options: Edges, least: float, one_to_one: bool) -> Edges:
    """At most one option for each row. One to one, the likeliest pairs choose first."""
    options = options.take(np.argsort(-options.values, kind="stable"))
    if not one_to_one:
        return options.take(np.unique(options.first, return_index=True)[1])
    chosen: dict[int, int] = {}
    taken = set()
    for place, (row, item, probability) in enumerate(zip(*(column.tolist() for column in options), strict=True)):
        if row in chosen or (item in taken and probability != JUDGED_SAME):
            continue
        chosen[row] = place
        if probability >= least:
            taken.add(item)
    return options.take(np.fromiter(chosen.values(), np.int64))
