"""The checks on a learner."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch.encoders import fit_encoding
from simsearch.errors import SimsearchError
from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Task
from simsearch.numeric.arrays import Array, Features
from simsearch.numeric.pairs import Pairs
from simsearch.protocols import Matrix
from simsearch.tables import Schema, Table
from simsearch.testing import samples
from simsearch.testing.similarity import SimilaritySubject
from simsearch.testing.subjects import Failed, expect
from simsearch.training.auto import listed_candidates
from simsearch.training.grid_search import grids_of, scalings_of
from simsearch.training.recipe import Recipe, reads_events

_TRAINING_ROWS = 90
_UNSEEN_ROWS = 30
_PAIRS = 1000
_BASKETS = 200
_BASKET_SHARE = 0.15  # of a class
_LEAST_AUC = 0.65  # random scores get a half


class LearnerSubject(SimilaritySubject):
    """A learner, from labels, pairs or events. What it learns is then checked as a similarity, on rows it did not see.

    One that fails on pairs, and reads `task.labels` or sets `labels_only`, is checked on labels both times.
    """

    def __init__(self, plugin: Any, labelled: bool) -> None:
        rows, labels = samples.classes(_TRAINING_ROWS + _UNSEEN_ROWS, 4)
        super().__init__(plugin, rows[_TRAINING_ROWS:])
        query_labels, item_labels = np.split(labels[_TRAINING_ROWS:], [len(self.inputs)])
        self.alike = query_labels[:, None] == item_labels
        self.rows = rows[:_TRAINING_ROWS]
        self.labels = labels[:_TRAINING_ROWS]
        self._labelled = labelled

    @functools.cached_property
    def known(self) -> Supervision:
        by_labels = Supervision(Labels.of(self.labels.astype(object)), Pairs(), _TRAINING_ROWS)
        if self._labelled:
            return by_labels
        every_pair = np.transpose(np.triu_indices(_TRAINING_ROWS, 1))
        first, second = np.random.default_rng(0).permutation(every_pair)[:_PAIRS].T
        pairs = Pairs(first, second, self.labels[first] == self.labels[second])
        by_pairs = Supervision(Labels.of(np.full(_TRAINING_ROWS, None)), pairs, _TRAINING_ROWS)
        return by_labels if self._needs_labels(by_pairs) else by_pairs

    def _needs_labels(self, known: Supervision) -> bool:
        task = self._task(known)
        try:
            self._train(self.plugin, task)
        except Exception:
            read_labels = "labels" in vars(task)  # a cached property is there once it has been read
            return read_labels or getattr(self.plugin, "labels_only", False)
        return False

    def _task(self, known: Supervision) -> Task:
        names = tuple(map(str, range(self.rows.shape[1])))
        view = fit_encoding(Table(self.rows, names), Schema(dict.fromkeys(names, "number"), names))
        return Task(self.rows, view, known, events=self._events() if reads_events(self.plugin) else None)

    def _events(self) -> Features:
        """Baskets that each hold a few rows of one class."""
        from scipy import sparse

        rng = np.random.default_rng(0)
        alike = rng.choice(self.labels, _BASKETS)[:, None] == self.labels
        chosen = alike & (rng.random(alike.shape) < _BASKET_SHARE)
        return sparse.csr_array(chosen[chosen.sum(axis=1) > 1].astype(np.float32))

    def _train(self, learner: Any, task: Task) -> Any:
        """What a learner of events is checked on is how it places rows by their columns."""
        if not reads_events(learner):
            return Recipe(learner).train(task)
        keys = np.arange(_TRAINING_ROWS, dtype=np.uint64)
        return Recipe(learner).train_on_events(task, Schema({}, ()), keys).similarity

    def fit(self) -> Any:
        return self._train(self.plugin, self._task(self.known))

    def output(self) -> tuple[Array, tuple[int, ...]]:
        try:
            return super().output()
        except SimsearchError:  # the core refused what was learned, so look at that itself
            task = self._task(self.known)
            learned = self.plugin.fit(task)
            if isinstance(learned, Matrix):
                return np.asarray(learned.A), (self.rows.shape[1],) * 2
            if not hasattr(self.plugin, "embed") or hasattr(self.plugin, "projection"):
                raise
            vectors = np.asarray(self.plugin.embed(task.features, learned))
            return vectors, (len(self.rows), *(vectors.shape[1:2] or (1,)))

    def check_form(self) -> None:
        self.model  # noqa: B018  (the core refuses a result that does not suit its form)

    def check_direction(self) -> None:
        auc = (self.answers[self.alike][:, None] > self.answers[~self.alike]).mean()
        expect(auc > _LEAST_AUC, f"On easy classes, similar pairs outscore different ones only {auc:.0%} of the time.")

    def check_sparse(self) -> None:
        if not getattr(self.plugin, "reads_sparse", False):
            return
        from scipy import sparse

        task = replace(self._task(self.known), inputs=sparse.csr_array(self.rows))
        self._train(self.plugin, task).pairwise(sparse.csr_array(self.inputs), sparse.csr_array(self.items))

    def check_candidates(self) -> None:
        task = self._task(self.known)
        unknown = set(scalings_of(self.plugin)) - {"standard", "raw", "tamed"}
        expect(not unknown, 'scalings may hold only "standard", "raw" and "tamed".')
        grids_of(self.plugin, task)
        if not hasattr(self.plugin, "candidates"):
            return
        for candidate in listed_candidates(self.plugin, task):
            if candidate == self.plugin:
                continue
            try:
                self._train(candidate, task).pairwise(self.inputs, self.items)
            except SimsearchError as error:
                raise Failed(f"Its candidate {candidate} does not work. {error}") from error
