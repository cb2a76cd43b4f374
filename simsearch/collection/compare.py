"""A verdict on given pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.collection.results import Result, json_keys
from simsearch.numeric.arrays import Array
from simsearch.search.session import Session
from simsearch.storage.pairs import Resolved, resolve
from simsearch.storage.state import State


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """Each array has a value for each pair."""

    _keys = json_keys(
        id_a="ids_a",
        id_b="ids_b",
        score="scores",
        probability="probabilities",
        similar="similar",
        explanation="explanations",
    )

    ids_a: Array
    ids_b: Array
    probabilities: Array
    """That the two are the same thing or, in a collection of classes, of the same class."""
    min_probability: float
    scores: Array
    """The ranker's, with each side taken as a whole row."""
    threshold: float
    """The score that best parts similar from different, for those who decide by the score alone."""
    explanations: list[dict[str, float]] | None = None
    """What each column adds: positive speaks for the pair, and negative against."""

    @property
    def similar(self) -> Array:
        return np.asarray(self.probabilities >= self.min_probability)


def compare(
    session: Session, pairs: Any, *, queries: Any = None, min_probability: float = 0.5, explain: bool = False
) -> Comparison:
    """A probability and a verdict for each pair of ids. With `queries`, a pair's first id names a row of that table.

    A pair that was judged has the probability 1 or 0.
    """
    from simsearch.matching import verdicts
    from simsearch.matching.scorer import probability_of

    least = verdicts.checked_probability(min_probability)
    state = session.state
    found = resolve(pairs, queries, state.ranker.schema, state, partial=True).encoded_once(state.ranker.view)
    given = found.given
    scores = verdicts.ranker_scores(state, found.first, found.second, found.queries)
    scorer = verdicts.deciding_scorer(session)
    if scorer is None:
        probabilities = verdicts.probabilities_of_scores(state, scores)
        explanations = _explained_scores(state, found) if explain else None
    else:
        terms = verdicts.pair_terms(session, scorer, found.first, found.second, found.queries)
        probabilities = probability_of(terms.sum(axis=1))
        explanations = scorer.explained(terms) if explain else None
    judged = verdicts.judgements_on(session, found.queries).verdicts(found.first, found.second)
    probabilities = verdicts.respecting(probabilities, judged)
    threshold = verdicts.threshold_of(state)
    return Comparison(given.first, given.second, probabilities, least, scores, threshold, explanations)


def _explained_scores(state: State, pairs: Resolved) -> list[dict[str, float]]:
    from simsearch.search.explain import explain

    rows = pairs.first_rows(state)
    return [explain(state, rows.take(pair), pairs.second[pair])[0] for pair in np.arange(len(rows))[:, None]]
