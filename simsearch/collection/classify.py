"""`Collection.classify`: a class, or tags, from the vote of the nearest labelled items."""

import functools
import numbers
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch.answers.kind import LabelAnswers
from simsearch.answers.labels import label_key
from simsearch.answers.novelty import inlier_scores
from simsearch.collection.results import Result, json_keys
from simsearch.errors import SimsearchError, option
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array, objects
from simsearch.search.session import Session
from simsearch.search.voters import Question, Voters, gather, in_order
from simsearch.tables import query_names
from simsearch.tables.blanks import blank_rows


@dataclass(frozen=True, eq=False)
class Classification(Result):
    _keys = json_keys(
        query="_queries", label="labels", confidence="confidence", probabilities="_by_key", neighbors="neighbors"
    )

    labels: Array
    """For each query a class, or a list of tags. None means unknown."""
    confidence: Array
    """The probability that the class, or the whole list, is right; 0 where it is unknown."""
    neighbors: Array
    """The ids of the items that voted, of shape (queries, k), nearest first."""
    unfamiliar: Array
    """Marks the queries that are less like the items than nearly all held-out rows were."""
    _names: list[str] | None = field(repr=False)
    _parts: tuple[tuple[Array, LabelAnswers], ...] = field(repr=False)
    """The answers to each part of the queries, with its rows."""

    @functools.cached_property
    def probabilities(self) -> list[dict[Hashable, float]]:
        """For each query, the likeliest classes or tags with their probabilities, in order. Empty where unknown."""
        top = self._joined(lambda answers: objects(answers.top_probabilities()))
        return [{} if label is None else each for label, each in zip(self.labels, top, strict=True)]

    def probabilities_of(self, labels: Sequence[Hashable]) -> Array:
        """The probabilities of the given classes or tags, likely or not, of shape (queries, labels)."""
        if isinstance(labels, str):
            raise SimsearchError(f"Give a list of labels, such as [{labels!r}].")
        return self._joined(lambda answers: answers.probabilities_of(labels))

    def to_dicts(self, *, explain: bool = False) -> list[dict[str, Any]]:
        """The lines of --json. With `explain`, a class also has `weights`: each neighbour's share of the vote."""
        lines = super().to_dicts()
        for rows, answers in self._parts:
            if explain and (weights := answers.voter_weights()) is not None:
                for row, own in zip(rows, weights.tolist(), strict=True):
                    lines[row]["weights"] = own
        return lines

    def _joined(self, read: Callable[[LabelAnswers], Array]) -> Array:
        return in_order([rows for rows, _ in self._parts], [[read(answers)] for _, answers in self._parts])[0]

    @property
    def _queries(self) -> list[str]:
        return query_names(self._names, len(self.labels))

    @property
    def _by_key(self) -> list[dict[str, float]]:
        return [{label_key(label): each[label] for label in each} for each in self.probabilities]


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

    With `abstain=0.05`, a query farther from the items than all but 5% of held-out rows is unknown: labelled None.
    An item given by `ids` does not vote, but the model has learned its label. To check labels, use `audit`.
    """
    if abstain is not None and not (isinstance(abstain, numbers.Real) and 0 <= abstain < 1):
        raise SimsearchError(f"abstain is a share from 0 up to 1, such as 0.05, and cannot be {abstain!r}.")
    question = Question.of(queries, ids, k, where)
    state = session.state
    calibration = state.trained.calibration
    if calibration.rule.numeric:
        raise SimsearchError(
            "classify chooses among classes, and this collection's label is a quantity. "
            f"Use predict, or build with {option('--task', 'classify')}."
        )
    names, parts = gather(session, question)
    decided = []
    arrays = []
    for rows, voters in parts:
        found = voters.neighbors(calibration, state.ranker, question.k)
        answers = calibration.rule.decide(found, question.k)
        assert isinstance(answers, LabelAnswers)
        unknown = _unknown(voters.unfiltered or voters, abstain)
        answers.labels[unknown] = None
        answers.confidence[unknown] = 0
        ids = state.ids(voters.positions[:, : question.k or calibration.rule.k])
        decided.append((rows, answers))
        arrays.append((answers.labels, answers.confidence, ids, np.asarray(found.novelty) > 0))
    labels, confidence, neighbors, unfamiliar = in_order([rows for rows, _ in parts], arrays)
    return Classification(labels, confidence, neighbors, unfamiliar, names, tuple(decided))


def _unknown(voters: Voters, abstain: float | None) -> Array:
    ranker = voters.state.ranker
    blank = blank_rows(voters.queries, ranker.schema.features)
    if abstain is None:
        return blank
    detector = voters.state.trained.calibration.rule.detector
    vectors = ranker.embed(voters.queries).vectors if detector.max_norm else None
    rejected = detector.rejects(inlier_scores(voters.scores), vectors, abstain)
    if abstain and voters.imputed is not None:  # its completions are inliers, but a new category is not
        rejected |= voters.imputed[0].has_unknown_category
    return np.asarray(blank | rejected)
