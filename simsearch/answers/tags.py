"""From neighbours to tags, each decided on its own. `answers/fitting.py` settles the chances."""

import json
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from simsearch.answers.neighbors import Neighbors
from simsearch.answers.vote import vote_weights
from simsearch.numeric.arrays import Array, factorize, objects
from simsearch.numeric.odds import logit, sigmoid

# Added to both sides of a share before its log odds are taken. Stored models depend on these.
_LOCAL_SOFTENING = 0.05
_WEIGHTED_SOFTENING = 0.02
_SET_SOFTENING = 0.005


def tags_in(label: Hashable) -> tuple[Hashable, ...]:
    if label is None:
        return ()
    if isinstance(label, tuple):
        return tuple(dict.fromkeys(label))
    return (label,)


def label_key(label: Hashable) -> str:
    """A label as the key of a JSON object."""
    if isinstance(label, tuple):
        return "|".join(map(label_key, label))
    return label if isinstance(label, str) else json.dumps(label)


@dataclass(frozen=True, eq=False)
class TagCandidates:
    """An entry for each query and each tag that one of its neighbours has."""

    queries: Array
    tags: Array


@dataclass(frozen=True, eq=False)
class TagAnswers:
    candidates: TagCandidates
    chances: Array
    """For each candidate."""
    set_evidence: Array
    confidence: Array
    """For each query, the chance that its tags are exactly right."""

    def ranked(self) -> list[dict[Hashable, float]]:
        """Each query's candidates with their chances, the likeliest first."""
        order = np.argsort(-self.chances, kind="stable")
        queries = self.candidates.queries[order].tolist()
        ranked: list[dict[Hashable, float]] = [{} for _ in self.confidence]
        for query, tag, chance in zip(queries, self.candidates.tags[order], self.chances[order].tolist(), strict=True):
            ranked[query][tag] = chance
        return ranked

    def labels(self) -> Array:
        """For each query, the list of the tags that are more likely than not."""
        return objects([tag for tag, chance in chances.items() if chance > 0.5] for chances in self.ranked())


@dataclass(frozen=True, eq=False)
class TagVote:
    """One logistic regression serves all tags, so a tag that was added after training is decided as well as any."""

    temperature: float | None = None
    weights: Array = field(default_factory=lambda: np.array([0.0, 0.5, 0.5]))
    """From a candidate's evidence to its chance. By default, about its share."""
    set_weights: Array = field(default_factory=lambda: np.array([0.0, 1.0]))
    """From the chance of the whole set, if tags were independent, to the real one."""

    def decide(self, neighbors: Neighbors) -> TagAnswers:
        candidates, chances = self._chances(neighbors)
        count = len(neighbors.codes)
        log_chances = np.log(np.maximum(chances, 1 - chances))
        if_independent = np.exp(np.bincount(candidates.queries, log_chances, count))
        set_evidence = np.column_stack([np.ones(count), logit(if_independent, _SET_SOFTENING)])
        confidence = sigmoid(set_evidence @ self.set_weights) * np.exp(-neighbors.novelty)
        return TagAnswers(candidates, chances, set_evidence, confidence)

    def _chances(self, neighbors: Neighbors) -> tuple[TagCandidates, Array]:
        """Where cells were imputed, a tag has its mean chance over the completions."""
        candidates, evidence = self.evidence(neighbors)
        chances = sigmoid(evidence @ self.weights)
        if (imputed := neighbors.imputed) is None:
            return candidates, chances
        completed, completed_chances = self._chances(imputed.neighbors)
        whole = ~np.isin(candidates.queries, imputed.rows)
        queries = np.concatenate([candidates.queries[whole], imputed.rows[completed.queries // imputed.completions]])
        tags, codes = factorize(np.concatenate([candidates.tags[whole], completed.tags]))
        terms = np.concatenate([chances[whole], completed_chances / imputed.completions])
        width = max(len(tags), 1)
        entries, entry_of_term = np.unique(queries * width + codes, return_inverse=True)
        return TagCandidates(entries // width, tags[entries % width]), np.bincount(entry_of_term, terms)

    def evidence(self, neighbors: Neighbors) -> tuple[TagCandidates, Array]:
        """For each candidate a constant, and the log odds of the tag's share under two weighings of the neighbours.

        The neighbours that vote are those with a local weight.
        """
        assert neighbors.local_weights is not None
        count = neighbors.local_weights.shape[1]
        tags, voters, voted = _votes(neighbors.codes[:, :count].ravel(), neighbors.labels)
        width = max(len(tags), 1)
        entries, entry_of_vote = np.unique(voters // count * width + voted, return_inverse=True)

        def share(weights: Array) -> Array:
            return np.bincount(entry_of_vote, weights.ravel()[voters]).clip(0, 1)

        by_score = vote_weights(neighbors.scores[:, :count], self.temperature)
        by_score /= by_score.sum(axis=1, keepdims=True)
        columns = [
            np.ones(len(entries)),
            logit(share(neighbors.local_weights), _LOCAL_SOFTENING),
            logit(share(by_score), _WEIGHTED_SOFTENING),
        ]
        return TagCandidates(entries // width, tags[entries % width]), np.column_stack(columns)


def _votes(codes: Array, labels: Array) -> tuple[Array, Array, Array]:
    """(the distinct tags; and for each tag of each voter, the voter's place in `codes` and the tag's among them)."""
    used, set_of_voter = np.unique(codes, return_inverse=True)
    sets = [tags_in(label) for label in labels[used]]
    tags, members = factorize(tag for each in sets for tag in each)
    set_sizes = np.array([len(each) for each in sets], np.int64)
    set_starts = set_sizes.cumsum() - set_sizes
    counts = set_sizes[set_of_voter]
    voters = np.repeat(np.arange(len(codes)), counts)
    within_set = np.arange(len(voters)) - np.repeat(counts.cumsum() - counts, counts)
    return tags, voters, members[set_starts[set_of_voter[voters]] + within_set]
