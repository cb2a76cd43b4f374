"""The held-out split: which rows training may not see, and what a ranker makes of them."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from simsearch.answers.kind import MAX_K, LabelKind
from simsearch.answers.labels import as_values
from simsearch.answers.neighbors import Neighborhoods
from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Supervision
from simsearch.model.experience import Copies
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Options, Trained
from simsearch.numeric.arrays import Array, Features
from simsearch.numeric.folds import k_fold
from simsearch.tables import Schema, Table
from simsearch.training.holdout import Holdout, Outcome, local_weights, measure_for, possible_queries
from simsearch.training.split_hash import SplitHashes

_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Validation:
    """How a ranker did on the held-out rows."""

    outcome: Outcome
    neighbors: Neighborhoods | None
    """Of the held-out rows, unless it is pairs that were judged."""


@dataclass(frozen=True, eq=False)
class Split:
    table: Table
    known: Supervision
    labels: Labels
    """As they were given. In `known`, a quantity is cut into ranges, and tags that all rows have are left out."""
    kind: type[LabelKind]
    hashes: SplitHashes
    limit: float = 0.0
    """Rows whose place in the hashes' order is below this are held out."""
    test: Array | None = None
    """In a fold of a cross-validation, a mask of the held-out rows, which overrides `limit`."""

    @classmethod
    def of(
        cls, table: Table, schema: Schema, known: Supervision, options: Options, columns: tuple[str, ...]
    ) -> "Split":
        """With nothing held out yet."""
        kind = options.label_kind
        labels = known.labels
        if kind.numeric:
            as_values(labels.values)  # names a label that is no number
            known = known.as_quantities()
        elif kind.multilabel:
            known = replace(known, labels=labels.without_common_tags())
        return cls(table, known, labels, kind, SplitHashes.of(table, schema, columns, options.seed))

    @classmethod
    def as_trained(cls, table: Table, known: Supervision, trained: Trained) -> "Split":
        """A model's own split, of rows that may have changed since."""
        split = cls.of(table, trained.ranker.schema, known, trained.options, trained.split_columns)
        if trained.copies is not None:
            split = split.keeping_together(trained.copies)
        return replace(split, limit=trained.split_at)

    def keeping_together(self, copies: Copies) -> "Split":
        """With nothing held out yet."""
        keys = copies.regrouped(self.hashes.keys)
        return replace(self, hashes=SplitHashes(keys, keys, grouped=True), limit=0.0)

    def holding_out(self, most: int) -> "Split":
        """With about a fifth of the rows held out, if both sides are then usable."""
        order = np.sort(self.hashes.order[possible_queries(self.known)])
        count = min(round(_HELD_OUT_SHARE * len(order)), most)
        if not count:
            return self
        count = max(count, int(np.searchsorted(order, order[0], "right")))  # a large first group goes whole
        if count == len(order):
            return self
        split = replace(self, limit=float(order[count]))
        return split if split._is_usable() else self

    def other_folds(self) -> list["Split"]:
        """The four folds that make a five-fold cross-validation with this split. There are none under a time column."""
        if self.hashes.timed:
            return []
        count = round(1 / _HELD_OUT_SHARE) - 1
        keys = ((self.hashes.order - self.limit) / (1 - self.limit) * count).astype(int)
        folds = [replace(self, test=test) for _, test in k_fold(keys, count, among=~self.holdout.held)]
        return [fold for fold in folds if fold._is_usable()]

    def _is_usable(self) -> bool:
        if not self.holdout.usable():
            return False
        can_train = self.known.obstacle() is None
        return not can_train or self.known.take(self.holdout.training).obstacle() is None

    @functools.cached_property
    def holdout(self) -> Holdout:
        if self.test is not None:
            return Holdout(self.known, self.test)
        return Holdout.below(self.known, self.hashes.order, self.limit)

    @property
    def truth(self) -> Array:
        """The held-out rows' labels."""
        return np.asarray(self.labels.values[self.labels.codes[self.holdout.queries]])

    @property
    def outcome_groups(self) -> Array | None:
        """The group of each value of an outcome."""
        if measure_for(self.known) == "auc":
            return self.hashes.groups(self.holdout.pairs.first)
        return self.hashes.groups(self.holdout.queries)

    @property
    def answerable(self) -> Array:
        """Marks the held-out rows whose class is among the training rows."""
        codes = self.known.labels.codes
        return np.isin(codes[self.holdout.queries], codes[self.holdout.gallery])

    def evaluate(self, ranker: Ranker, depth: int = MAX_K, features: Features | None = None) -> Validation:
        """`features` spares encoding the table, where the caller has done that."""
        if features is None:
            features = ranker.view.encode(self.table)
        holdout = self.holdout
        outcome = holdout.evaluate(ranker.similarity, features, depth)
        if not holdout.on_labels:
            return Validation(outcome, None)
        assert outcome.hits is not None
        codes = self.labels.codes
        sizes = np.bincount(codes[holdout.gallery], minlength=len(self.labels.values))
        weights = None
        if self.kind.multilabel:
            weights = local_weights(ranker.space, features, holdout.queries, outcome.hits[:, :MAX_K])
        neighbors = Neighborhoods(outcome.scores, codes[outcome.hits], self.labels.values, sizes, weights)
        return Validation(outcome, neighbors)
