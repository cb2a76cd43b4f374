"""`Collection.classify`: a class, or tags, from the vote of the nearest labelled items."""

import functools
import numbers
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch.answers.calibration import Calibration
from simsearch.answers.neighbors import Neighbors
from simsearch.answers.probabilities import ClassChances, TagChances
from simsearch.answers.tags import label_key
from simsearch.answers.vote import MOST_VOTERS, winning_places
from simsearch.collection.results import Result, dicts_of
from simsearch.errors import SimsearchError, option
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array, objects
from simsearch.search.session import Session
from simsearch.search.voters import Question, Voters, depth_of, gather, in_order
from simsearch.storage.state import State
from simsearch.tables import query_names
from simsearch.tables.blanks import blank_rows

Chances = ClassChances | TagChances


@dataclass(frozen=True, eq=False)
class Classification(Result):
    _columns = ("query", "label", "confidence")

    labels: Array
    """For each query a class, or a list of tags. None means unknown."""
    confidence: Array
    """The chance that the class, or the whole list, is right; 0 where it is unknown."""
    neighbors: Array
    """The ids of the items that voted, of shape (queries, k), nearest first."""
    _names: list[str] | None = field(repr=False)
    _chances: tuple[tuple[Array, Chances], ...] = field(repr=False)
    """For each part of the queries, with its rows."""

    def __len__(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def probabilities(self) -> list[dict[Hashable, float]]:
        """For each query, the leading classes or tags with their chances, likeliest first. Empty where unknown."""
        leading = self._joined(lambda chances: objects(chances.leading()))
        return [{} if label is None else chances for label, chances in zip(self.labels, leading, strict=True)]

    def probabilities_of(self, labels: Sequence[Hashable]) -> Array:
        """The chances of the given classes or tags, leading or not, of shape (queries, labels)."""
        if isinstance(labels, str):
            raise SimsearchError(f"Give a list of labels, such as [{labels!r}].")
        return self._joined(lambda chances: chances.of(labels))

    def _joined(self, read: Callable[[Chances], Array]) -> Array:
        return in_order([rows for rows, _ in self._chances], [[read(chances)] for _, chances in self._chances])[0]

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each query, as `simsearch classify --json` prints it."""
        columns = {
            "query": query_names(self._names, len(self)),
            "label": self.labels.tolist(),
            "confidence": self.confidence.tolist(),
            "probabilities": [{label_key(key): each[key] for key in each} for each in self.probabilities],
            "neighbors": [row.tolist() for row in self.neighbors],
        }
        return dicts_of(columns)


def classify(
    session: Session,
    queries: Any = None,
    k: int | None = None,
    *,
    ids: Any = None,
    abstain: float | None = None,
    where: Where = None,
) -> Classification:
    """Label queries by the vote of their nearest items, or of those that pass `where`. Training chose the default k.

    With `abstain=0.05`, a query less familiar than all but 5% of held-out known items is unknown: labelled None.
    An item given by `ids` does not vote, but the model has learned its label. To check labels, use `audit`.
    """
    if abstain is not None and not (isinstance(abstain, numbers.Real) and 0 <= abstain < 1):
        raise SimsearchError(f"abstain is a share from 0 up to 1, such as 0.05, and cannot be {abstain!r}.")
    question = Question.of(queries, ids, k, where)
    state = session.state
    calibration = state.trained.calibration.suiting(state.trained.label_kind)
    if state.trained.label_kind == "regress":
        raise SimsearchError(
            "classify chooses among classes, and this collection's label is a quantity. "
            f"Use predict, or build with {option('--task', 'classify')}."
        )
    names, parts = gather(state, question, depth_of(calibration), session.fan_out)
    rows = [rows for rows, _ in parts]
    answers, chances = zip(*(_answer(voters, calibration, question.k, abstain) for _, voters in parts), strict=True)
    labels, confidence, neighbors = in_order(rows, answers)
    return Classification(labels, confidence, neighbors, names, tuple(zip(rows, chances, strict=True)))


def _answer(
    voters: Voters, calibration: Calibration, k: int | None, abstain: float | None
) -> tuple[tuple[Array, Array, Array], Chances]:
    """((labels, confidence, the ids of the voters), chances)."""
    state = voters.state
    neighbors = voters.neighbors(calibration, state.ranker, k)
    chances: Chances
    if calibration.tags is None:
        labels, confidence, chances = _decide_classes(state, neighbors, k)
    else:
        answers = calibration.tags.decide(neighbors)
        labels, confidence, chances = answers.labels(), answers.confidence, TagChances(answers)
    unknown = _unknown(voters.unfiltered or voters, abstain)
    labels[unknown] = None
    confidence[unknown] = 0
    usual_count = calibration.vote.k if calibration.tags is None else MOST_VOTERS
    return (labels, confidence, state.ids(voters.positions[:, : k or usual_count])), chances


def _unknown(voters: Voters, abstain: float | None) -> Array:
    ranker = voters.state.ranker
    vote = voters.state.trained.calibration.vote
    blank = blank_rows(voters.queries, ranker.schema.features)
    if abstain is None:
        return blank
    vectors = ranker.embed(voters.queries).vectors if vote.longest else None
    unfamiliar = vote.unfamiliar(voters.scores, vectors, abstain)
    if abstain and voters.imputed is not None:  # its completions are familiar, but a new category is not
        unfamiliar |= voters.imputed[0].replace_values
    return np.asarray(blank | unfamiliar)


def _decide_classes(state: State, neighbors: Neighbors, k: int | None) -> tuple[Array, Array, ClassChances]:
    vote = state.trained.calibration.vote
    sizes = neighbors.sizes if k is None else None  # the caller's own k is taken at its word
    k = k or vote.k
    codes = neighbors.codes[:, :k]
    shares = vote.shares(neighbors.scores, codes, k, sizes)
    winners = codes[np.arange(len(codes)), winning_places(shares)]
    confidence = vote.confidence(neighbors, winners)
    chances = ClassChances(vote, shares, codes, confidence, neighbors.labels, state.live_classes)
    return neighbors.labels[winners], confidence, chances
