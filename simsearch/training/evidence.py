"""All that an evaluation on labelled rows saw, from which its figures and its report are made."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simsearch.answers import measures
from simsearch.answers.classes import Classes
from simsearch.answers.kind import Answers, Figures, LabelKind
from simsearch.answers.labels import exact_matches, label_key
from simsearch.answers.neighbors import Neighborhoods
from simsearch.learners.labels import Labels
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, factorize
from simsearch.numeric.statistics import gain_margins
from simsearch.tables import Table


@dataclass(frozen=True, eq=False)
class Side:
    """One ranker's neighbours of each query, and the answers that they give."""

    ranker: Ranker
    rule: LabelKind
    neighbors: Neighborhoods
    positions: Array
    searched: Array | None = None
    """The label codes of a search's hits, where those are not the neighbours that vote."""

    @functools.cached_property
    def answers(self) -> Answers:
        return self.rule.decide(self.neighbors)


@dataclass(frozen=True, eq=False)
class LabelEvaluation:
    queries: Table
    truth: Array
    learned: Side
    baseline: Side
    k: int
    index_recall: float
    ids: Callable[[Array], Array]
    rows: Callable[[Array], Table]
    groups: Array | None
    held_out: bool = False
    """The queries are the rows that training held out. The rule was calibrated on them, so only ranking is unbiased."""

    @property
    def kind(self) -> type[LabelKind]:
        return type(self.learned.rule)

    @property
    def classes(self) -> Array:
        """The labels that codes stand for."""
        return self.learned.neighbors.labels

    def relevant(self, codes: Array) -> Array:
        """Whether each code, in a row for each query, shares a label with that query."""
        queries = len(self.classes) + np.arange(len(self.truth))
        return self._labels.alike(queries[:, None], codes)

    def right(self, side: Side) -> Array:
        return exact_matches(side.answers.labels, self.truth)

    def report(self) -> Figures:
        """What `evaluate` returns."""
        margins = self.learned.answers.margins(self.baseline.answers, self.truth, self.groups)
        if not self.kind.numeric:
            margins |= gain_margins(self._retrieval(self.baseline), self._retrieval(self.learned), self.groups)
        report = {
            "task": self.kind.name,
            "queries": len(self.truth),
            "k": self.k,
            "held_out": self.held_out,
            "learned": self._figures(self.learned),
            "baseline": self._figures(self.baseline),
            "margins": margins,
            "index_recall": self.index_recall,
        }
        if self.kind is Classes:
            report["class_counts"] = dict(sorted(Counter(map(label_key, self.truth)).items()))
        return report

    def _figures(self, side: Side) -> Figures:
        figures = side.answers.figures(self.truth)
        if not self.kind.numeric:
            figures |= measures.means(self._retrieval(side))
            figures |= measures.confidence_figures(side.answers.confidence, self.right(side))
        return figures

    def _retrieval(self, side: Side) -> measures.Terms:
        codes = side.neighbors.codes if side.searched is None else side.searched
        return measures.retrieval(self.relevant(codes[:, : self.k]), self._relevant_items, self.k)

    @functools.cached_property
    def _labels(self) -> Labels:
        """A row for each of the classes, and then one for each query."""
        return Labels.of(np.concatenate([self.classes, self.truth]))

    @functools.cached_property
    def _relevant_items(self) -> Array:
        """How many items share a label with each query."""
        _, distinct, same = np.unique(factorize(self.truth)[1], return_index=True, return_inverse=True)
        membership = self._labels.membership
        shared = membership[len(self.classes) + distinct] @ membership[: len(self.classes)].T
        return np.asarray((shared > 0) @ self.learned.neighbors.sizes)[same]
