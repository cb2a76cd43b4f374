"""`Collection.classify`: a class, or tags, from the vote of the nearest labelled items."""

import functools
import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simsearch.collection.results import Result, dicts_of
from simsearch.collection.voters import Question, Voters, depth_of
from simsearch.errors import SimsearchError, option, warn
from simsearch.model.probabilities import ClassChances, TagChances
from simsearch.model.tags import TagVote, label_key
from simsearch.model.vote import MOST_VOTERS, winning_places
from simsearch.numeric.arrays import Array
from simsearch.search.where import Where
from simsearch.storage.state import State
from simsearch.tables import query_names
from simsearch.tables.blanks import blank_rows

if TYPE_CHECKING:
    from simsearch.collection.api import Collection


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
    _chances: ClassChances | TagChances = field(repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def probabilities(self) -> list[dict[Hashable, float]]:
        """For each query, the leading classes or tags with their chances, likeliest first. Empty where unknown."""
        leading = zip(self.labels, self._chances.leading(), strict=True)
        return [{} if label is None else chances for label, chances in leading]

    def probabilities_of(self, labels: Sequence[Hashable]) -> Array:
        """The chances of the given classes or tags, leading or not, of shape (queries, labels)."""
        if isinstance(labels, str):
            raise SimsearchError(f"Give a list of labels, such as [{labels!r}].")
        return self._chances.of(labels)

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each query, as `simsearch classify --json` prints it."""
        columns = {
            "query": query_names(self._names, len(self)),
            "label": self.labels.tolist(),
            "confidence": self.confidence.tolist(),
            "probabilities": [{label_key(key): each[key] for key in each} for each in self.probabilities],
            "neighbors": self.neighbors.tolist(),
        }
        return dicts_of(columns)


def classify(
    self: "Collection",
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

    def run(state: State) -> Classification:
        calibration = state.trained.calibration.suiting(state.trained.label_kind)
        if state.trained.label_kind == "regress":
            warn(
                "The label is a quantity, and classify treats each value as a class. "
                f"Use predict, or build with {option('--task', 'classify')}."
            )
        voters = Voters.gather(state, question, depth_of(calibration), self._fan_out)
        nearest = voters
        if abstain is not None and voters.filtered:  # under a narrow filter, every query would seem unfamiliar
            unfiltered = replace(question, queries=voters.queries, where=None)
            nearest = Voters.gather(state, unfiltered, calibration.vote.depth, self._fan_out)
        unknown = _unknown(nearest, abstain)
        if calibration.tags is not None:
            return _decide_tags(voters, calibration.tags, question.k, unknown)
        return _decide_classes(voters, question.k, unknown)

    return self._read(run)


def _unknown(voters: Voters, abstain: float | None) -> Array:
    ranker = voters.state.ranker
    vote = voters.state.trained.calibration.vote
    blank = blank_rows(voters.queries, ranker.schema.features)
    if abstain is None:
        return blank
    vectors = ranker.embed(voters.queries).vectors if vote.longest else None
    return np.asarray(blank | vote.unfamiliar(voters.scores, vectors, abstain))


def _decide_classes(voters: Voters, k: int | None, unknown: Array) -> Classification:
    state = voters.state
    vote = state.trained.calibration.vote
    neighbors = voters.neighbors()
    sizes = neighbors.sizes if k is None else None  # the caller's own k is taken at its word
    k = k or vote.k
    codes = neighbors.codes[:, :k]
    shares = vote.shares(neighbors.scores, codes, k, sizes)
    winners = codes[np.arange(len(codes)), winning_places(shares)]

    labels = neighbors.labels[winners]
    confidence = vote.confidence(neighbors.scores, neighbors.codes, winners, neighbors.sizes)
    labels[unknown] = None
    confidence[unknown] = 0
    chances = ClassChances(vote, shares, codes, confidence, neighbors.labels, state.live_classes)
    return Classification(labels, confidence, state.ids(voters.positions[:, :k]), voters.names, chances)


def _decide_tags(voters: Voters, vote: TagVote, k: int | None, unknown: Array) -> Classification:
    answers = vote.decide(voters.tagged_neighbors(voters.state.ranker, k))
    labels = answers.labels()
    labels[unknown] = None
    confidence = np.where(unknown, 0, answers.confidence)
    ids = voters.state.ids(voters.positions[:, : k or MOST_VOTERS])
    return Classification(labels, confidence, ids, voters.names, TagChances(answers))
