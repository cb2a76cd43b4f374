"""Any number of tags for each row, each decided on its own (binary relevance)."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from simsearch.answers.kind import MAX_K, MEDIUM, Figures, LabelAnswers, LabelKind, score_gap, softmax_weights
from simsearch.answers.labels import distinct_tags, exact_matches, label_key, tags_in
from simsearch.answers.logistic import fit_logistic
from simsearch.answers.neighbors import HeldOut, Neighborhoods
from simsearch.numeric.arrays import Array, factorize, objects, ranges
from simsearch.numeric.statistics import logit, sigmoid

THRESHOLD = 0.5
"""A tag is given when its probability is above this."""

# Added to both sides of a share before its log odds are taken. Stored models depend on these.
_LOCAL_SMOOTHING = 0.05
_WEIGHTED_SMOOTHING = 0.02
_SET_SMOOTHING = 0.005

_RUNNERS_UP = 5  # how many tags are listed beside those that were given
_UNVOTED = 1e-4  # the probability of a tag that no neighbour has


class _Candidates(NamedTuple):
    """An entry for each query and each tag that one of its neighbours has."""

    queries: Array
    tags: Array

    @classmethod
    def distinct(cls, queries: Array, tags: Array, codes: Array) -> tuple["_Candidates", Array]:
        """(the distinct pairs of a query and `tags[code]`, each pair's place among them)."""
        width = max(len(tags), 1)
        entries, places = np.unique(queries * width + codes, return_inverse=True)
        return cls(entries // width, tags[entries % width]), places

    def ranked(self, probabilities: Array, count: int) -> list[dict[Hashable, float]]:
        """For each of `count` queries, its tags with their probabilities, the likeliest first."""
        order = np.argsort(-probabilities, kind="stable")
        entries = zip(self.queries[order].tolist(), self.tags[order], probabilities[order].tolist(), strict=True)
        ranked: list[dict[Hashable, float]] = [{} for _ in range(count)]
        for query, tag, probability in entries:
            ranked[query][tag] = probability
        return ranked


@dataclass(frozen=True, eq=False)
class Tags(LabelKind):
    """One logistic regression serves all tags, so a tag that was added after training is decided as well as any."""

    name = "tags"
    description = "tags"
    multilabel = True

    k: int = MAX_K
    weights: Array = field(default_factory=lambda: np.array([0.0, 0.5, 0.5]))
    """From a candidate's `_features` to its probability. By default, about its share."""
    set_weights: Array = field(default_factory=lambda: np.array([0.0, 1.0]))
    """From the probability of the whole set, if tags were independent, to the real one."""

    def decide(self, neighbors: Neighborhoods, k: int | None = None) -> "TagAnswers":
        """The neighbours that vote are those with a local weight, so `k` has had its effect already."""
        candidates, probabilities = self._probabilities(neighbors)
        count = len(neighbors.codes)
        ranked = candidates.ranked(probabilities, count)
        labels = objects([tag for tag in tags if tags[tag] > THRESHOLD] for tags in ranked)
        of_decisions = np.where(probabilities > THRESHOLD, probabilities, 1 - probabilities)
        if_independent = np.exp(np.bincount(candidates.queries, np.log(of_decisions), count))
        set_features = np.column_stack([np.ones(count), logit(if_independent, _SET_SMOOTHING)])
        confidence = sigmoid(set_features @ self.set_weights) * np.exp(-neighbors.novelty)
        return TagAnswers(labels, confidence, ranked, set_features)

    def _probabilities(self, neighbors: Neighborhoods) -> tuple[_Candidates, Array]:
        """Where cells were imputed, a tag has its mean probability over the completions."""
        candidates, features = self._features(neighbors)
        probabilities = sigmoid(features @ self.weights)
        if (imputed := neighbors.imputed) is None:
            return candidates, probabilities
        completed, of_completed = self._probabilities(imputed.neighbors)
        whole = ~np.isin(candidates.queries, imputed.rows)
        queries = np.concatenate([candidates.queries[whole], imputed.rows[completed.queries // imputed.completions]])
        tags, codes = factorize(np.concatenate([candidates.tags[whole], completed.tags]))
        terms = np.concatenate([probabilities[whole], of_completed / imputed.completions])
        candidates, places = _Candidates.distinct(queries, tags, codes)
        return candidates, np.bincount(places, terms)

    def _features(self, neighbors: Neighborhoods) -> tuple[_Candidates, Array]:
        """For each candidate a constant, and the log odds of the tag's share under two weightings of the neighbours."""
        assert neighbors.local_weights is not None
        k = neighbors.local_weights.shape[1]
        tags, voters, voted = _votes(neighbors.codes[:, :k].ravel(), neighbors.labels)
        candidates, places = _Candidates.distinct(voters // k, tags, voted)

        def share(weights: Array) -> Array:
            return np.bincount(places, weights.ravel()[voters]).clip(0, 1)

        by_score = softmax_weights(neighbors.scores[:, :k], self.temperature)
        by_score /= by_score.sum(axis=1, keepdims=True)
        columns = [
            np.ones(len(candidates.tags)),
            logit(share(neighbors.local_weights), _LOCAL_SMOOTHING),
            logit(share(by_score), _WEIGHTED_SMOOTHING),
        ]
        return candidates, np.column_stack(columns)

    @classmethod
    def uncalibrated(cls, neighbors: Neighborhoods) -> Self:
        return cls(temperature=MEDIUM * score_gap(neighbors.scores))

    def _fitted(self, rows: HeldOut) -> Self:
        candidates, features = self._features(rows.neighbors)
        true_tags = [tags_in(label) for label in rows.truth]
        present = [tag in true_tags[query] for query, tag in zip(*candidates, strict=True)]
        rule = replace(self, weights=fit_logistic(features, np.array(present, float), self.weights))
        answers = rule.decide(rows.neighbors)
        right = exact_matches(answers.labels, rows.truth)
        return replace(rule, set_weights=fit_logistic(answers.set_features, right, self.set_weights))


@dataclass(frozen=True, eq=False)
class TagAnswers(LabelAnswers):
    accuracy_name = "exact_match"

    ranked: list[dict[Hashable, float]]
    """Each query's neighbours' tags with their probabilities, the likeliest first."""
    set_features: Array

    def top_probabilities(self) -> list[dict[Hashable, float]]:
        top = []
        for tags in self.ranked:
            given = sum(probability > THRESHOLD for probability in tags.values())
            top.append(dict(itertools.islice(tags.items(), given + _RUNNERS_UP)))
        return top

    def probabilities_of(self, labels: Sequence[Hashable]) -> Array:
        places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        matrix = np.full((len(self.ranked), len(places) + 1), _UNVOTED)  # the last column is for tags not asked for
        for row, tags in zip(matrix, self.ranked, strict=True):
            row[[places.get(tag, -1) for tag in tags]] = list(tags.values())
        return matrix[:, [places[label] for label in labels]]

    def figures(self, truth: Array) -> Figures:
        """Macro F1 is the mean over the tags that are either true of some row or given to one."""
        from sklearn.metrics import f1_score
        from sklearn.preprocessing import MultiLabelBinarizer

        tags = distinct_tags([*truth, *self.labels])
        padding = [object(), object()]  # scikit-learn takes a matrix of one column for a binary target
        binarizer = MultiLabelBinarizer(classes=tags + padding, sparse_output=True)
        true, given = (binarizer.fit_transform(map(tags_in, labels)) for labels in (truth, self.labels))
        f1 = f1_score(true, given, average=None, zero_division=1.0)[: len(tags)]
        return {
            "micro_f1": float(f1_score(true, given, average="micro", zero_division=1.0)),
            "macro_f1": float(f1.mean()) if tags else 1.0,
            "exact_match": float(exact_matches(self.labels, truth).mean()),
            "tag_f1": dict(sorted(zip(map(label_key, tags), f1.tolist(), strict=True))),
        }

    def label_errors(self, given: Array, class_gaps: Array) -> tuple[Array, Array]:
        """A row ranks by its least likely decision: a tag that it has, or one that it lacks.

        Many have a tag that no neighbour has. Of those, the first are the ones whose nearest rows stand out most.
        """
        scores = []
        for tags, label in zip(self.ranked, given, strict=True):
            has = tags_in(label)
            against = [1 - tags.get(tag, 0.0) for tag in has]
            against += [probability for tag, probability in tags.items() if tag not in has]
            scores.append(max(against, default=0.0))
        return ~exact_matches(self.labels, given), np.lexsort((class_gaps, np.array(scores))).argsort()


def _votes(codes: Array, labels: Array) -> tuple[Array, Array, Array]:
    """(the distinct tags; and for each tag of each voter, the voter's place in `codes` and the tag's among them)."""
    used, set_of_voter = np.unique(codes, return_inverse=True)
    sets = [tags_in(label) for label in labels[used]]
    tags, members = factorize(tag for each in sets for tag in each)
    set_sizes = np.array([len(each) for each in sets], np.int64)
    set_starts = set_sizes.cumsum() - set_sizes
    counts = set_sizes[set_of_voter]
    voters = np.repeat(np.arange(len(codes)), counts)
    return tags, voters, members[ranges(set_starts[set_of_voter], counts)]
