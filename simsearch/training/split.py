"""The held-out split: which rows training may not see, and what a ranker makes of them."""

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np

from simsearch.answers.neighbors import Neighbors, as_values, local_linear_weights
from simsearch.answers.vote import MOST_VOTERS
from simsearch.index.nearest import embed
from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Supervision
from simsearch.model.experience import Copies
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Options, Trained
from simsearch.numeric.arrays import Array, Features
from simsearch.tables import Schema, Table
from simsearch.training.holdout import Holdout, Outcome, judged_rows, measure_for
from simsearch.training.split_hash import Draws

_HELD_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Judged:
    """How a ranker did on the held-out rows."""

    outcome: Outcome
    neighbors: Neighbors | None
    """Of the held-out rows, unless it is pairs that were judged."""


@dataclass(frozen=True, eq=False)
class Split:
    table: Table
    known: Supervision
    labels: Labels
    """As they were given. In `known`, a quantity is cut into ranges, and tags that all rows have are left out."""
    kind: str
    draws: Draws
    limit: float = 0.0
    """Rows whose place in the draws' order is below this are held out."""

    @classmethod
    def of(
        cls, table: Table, schema: Schema, known: Supervision, options: Options, columns: tuple[str, ...]
    ) -> "Split":
        """With nothing held out yet."""
        kind = options.task or "classify"
        labels = known.labels
        if kind == "regress":
            as_values(labels.values)  # names a label that is no number
            known = known.as_quantities()
        elif kind == "tags":
            known = replace(known, labels=labels.without_common_tags())
        return cls(table, known, labels, kind, Draws.of(table, schema, columns, options.seed))

    @classmethod
    def as_trained(cls, table: Table, known: Supervision, trained: Trained) -> "Split":
        """A model's own split, of rows that may have changed since."""
        split = cls.of(table, trained.ranker.schema, known, trained.options, trained.split_columns)
        if trained.copies is not None:
            split = split.keeping_together(trained.copies)
        return replace(split, limit=trained.split_at)

    def keeping_together(self, copies: Copies) -> "Split":
        """With nothing held out yet."""
        keys = copies.regrouped(self.draws.keys)
        return replace(self, draws=Draws(keys, keys, grouped=True), limit=0.0)

    def holding_out(self, most: int) -> "Split":
        """With about a fifth of the rows held out, if both sides are then of use."""
        order = np.sort(self.draws.order[judged_rows(self.known)])
        count = min(round(_HELD_SHARE * len(order)), most)
        if not count:
            return self
        count = max(count, int(np.searchsorted(order, order[0], "right")))  # a large first group goes whole
        if count == len(order):
            return self
        split = replace(self, limit=float(order[count]))
        return split if split._of_use() else self

    def other_turns(self) -> list["Split"]:
        """The splits that hold out each other fifth of the rows. There are none by time, which runs one way."""
        if self.draws.timed:
            return []
        turns = []
        for start, end in itertools.pairwise(np.linspace(self.limit, 1, round(1 / _HELD_SHARE))):
            draws = replace(self.draws, order=(self.draws.order - start) % 1)
            turns.append(replace(self, draws=draws, limit=float(end - start)))
        return [turn for turn in turns if turn._of_use()]

    def _of_use(self) -> bool:
        if not self.holdout.usable():
            return False
        teaches = self.known.obstacle() is None
        return not teaches or self.known.take(self.holdout.training).obstacle() is None

    @functools.cached_property
    def holdout(self) -> Holdout:
        return Holdout.below(self.known, self.draws.order, self.limit)

    @property
    def truth(self) -> Array:
        """The held-out rows' labels."""
        return np.asarray(self.labels.values[self.labels.codes[self.holdout.queries]])

    @property
    def judged_groups(self) -> Array | None:
        """The group of each value of an outcome."""
        if measure_for(self.known) == "auc":
            return self.draws.groups(self.holdout.pairs.first)
        return self.draws.groups(self.holdout.queries)

    @property
    def answerable(self) -> Array:
        """Marks the held-out rows whose class is among the training rows."""
        codes = self.known.labels.codes
        return np.isin(codes[self.holdout.queries], codes[self.holdout.gallery])

    def judge(self, ranker: Ranker, depth: int = MOST_VOTERS) -> Judged:
        return self.judge_fold(self.holdout, ranker, ranker.view.encode(self.table), depth)

    def judge_fold(self, holdout: Holdout, ranker: Ranker, features: Features, depth: int = MOST_VOTERS) -> Judged:
        """The same for any held-out part of these rows, which the ranker has encoded as `features`."""
        outcome = holdout.judge(ranker.similarity, features, depth)
        if not holdout.on_labels:
            return Judged(outcome, None)
        assert outcome.hits is not None
        codes = self.labels.codes
        sizes = np.bincount(codes[holdout.gallery], minlength=len(self.labels.values))
        weights = None
        if self.kind == "tags":
            weights = _local_weights(ranker, features, holdout.queries, outcome.hits[:, :MOST_VOTERS])
        return Judged(outcome, Neighbors(outcome.scores, codes[outcome.hits], self.labels.values, sizes, weights))


def _local_weights(ranker: Ranker, features: Features, queries: Array, hits: Array) -> Array:
    rows, places = np.unique(hits, return_inverse=True)
    asked = embed(ranker.space, features[queries], items=True)
    found = embed(ranker.space, features[rows], items=True)
    return local_linear_weights(asked.vectors, found.vectors, places.reshape(hits.shape))
