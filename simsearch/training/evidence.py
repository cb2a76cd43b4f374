"""All that an evaluation on labelled rows saw, from which its figures and its report are drawn."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np

from simsearch.answers import measures
from simsearch.answers.calibration import Calibration
from simsearch.answers.estimate import Estimates
from simsearch.answers.neighbors import Neighbors, as_values
from simsearch.answers.tags import label_key
from simsearch.answers.vote import Vote
from simsearch.learners.labels import Labels
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, factorize
from simsearch.numeric.uncertainty import gain_margins
from simsearch.tables import Table

Figures = dict[str, Any]
"""By name. The names depend on the label kind and on k; `measures` has their types."""


class LabelReport(TypedDict):
    task: str
    queries: int
    k: int
    held_out: bool
    learned: Figures
    baseline: Figures
    margins: dict[str, float]
    """The half-width of a 95% interval for learned less plain."""
    index_recall: float
    class_counts: NotRequired[dict[str, int]]


@dataclass(frozen=True, eq=False)
class Side:
    """One ranker's neighbours of each query, and the answers that they give."""

    ranker: Ranker
    calibration: Calibration
    neighbors: Neighbors
    positions: Array
    searched: Array | None = None
    """The label codes of a search's hits, where those are not the neighbours that vote."""

    @property
    def vote(self) -> Vote:
        return self.calibration.vote

    @property
    def scores(self) -> Array:
        return self.neighbors.scores

    @property
    def codes(self) -> Array:
        return self.neighbors.codes

    @functools.cached_property
    def winners(self) -> Array:
        """The class codes."""
        return self.vote.winners(self.scores, self.codes, sizes=self.neighbors.sizes)

    @functools.cached_property
    def estimates(self) -> Estimates:
        assert self.calibration.estimate is not None
        return self.calibration.estimate.decide(self.neighbors)

    @property
    def answers(self) -> Array:
        """Each query's class, or its list of tags."""
        return self._decided[0]

    @property
    def confidence(self) -> Array:
        return self._decided[1]

    @functools.cached_property
    def _decided(self) -> tuple[Array, Array]:
        if self.calibration.tags is not None:
            decided = self.calibration.tags.decide(self.neighbors)
            return decided.labels(), decided.confidence
        confidence = self.vote.confidence(self.neighbors, self.winners)
        return self.neighbors.labels[self.winners], confidence


@dataclass(frozen=True, eq=False)
class Evidence:
    task: str
    """The label kind."""
    queries: Table
    truth: Array
    learned: Side
    baseline: Side
    k: int
    index_recall: float
    ids: Callable[[Array], Array]
    rows: Callable[[Array], Table]
    held_out: bool = False
    """The queries are the rows that training held out. The vote was calibrated on them, so only ranking is unbiased."""
    groups: Array | None = None

    @property
    def classes(self) -> Array:
        """The labels that codes stand for."""
        return self.learned.neighbors.labels

    def relevant(self, codes: Array) -> Array:
        """Whether each code, in a row for each query, shares a label with that query."""
        queries = len(self.classes) + np.arange(len(self.truth))
        return self._labels.alike(queries[:, None], codes)

    def right(self, side: Side) -> Array:
        return measures.exactly_right(side.answers, self.truth)

    def report(self) -> LabelReport:
        report: LabelReport = {
            "task": self.task,
            "queries": len(self.truth),
            "k": self.k,
            "held_out": self.held_out,
            "learned": self.figures(self.learned),
            "baseline": self.figures(self.baseline),
            "margins": self._margins(),
            "index_recall": self.index_recall,
        }
        if self.task == "classify":
            classes, codes = factorize(self.truth)
            counts = zip(map(label_key, classes), np.bincount(codes).tolist(), strict=True)
            report["class_counts"] = dict(sorted(counts))
        return report

    def figures(self, side: Side) -> Figures:
        if self.task == "regress":
            return dict(measures.quantity_figures(side.estimates, as_values(self.truth)))
        answer_figures = measures.tag_figures if self.task == "tags" else measures.class_figures
        return {
            **answer_figures(side.answers, self.truth),
            **measures.means(self._retrieval(side)),
            **measures.confidence_figures(side.confidence, self.right(side)),
        }

    def _retrieval(self, side: Side) -> measures.Terms:
        codes = side.codes if side.searched is None else side.searched
        return measures.retrieval(self.relevant(codes[:, : self.k]), self._relevant_items, self.k)

    def _margins(self) -> dict[str, float]:
        if self.task == "regress":
            return self._quantity_margins()
        plain, learned = ({"accuracy": self.right(side), **self._retrieval(side)} for side in self._sides)
        margins = gain_margins(plain, learned, self.groups)
        if self.task == "tags":
            margins["exact_match"] = margins["accuracy"]
        return margins

    def _quantity_margins(self) -> dict[str, float]:
        """They are found in standard deviations of the label, since a standard error allows for values of about 1."""
        truth = as_values(self.truth)
        unit = float(truth.std()) or 1.0
        errors = [np.abs(side.estimates.values - truth) / unit for side in self._sides]
        plain, learned = ({"mae": each, "r2": each**2} for each in errors)
        margins = gain_margins(plain, learned, self.groups)
        sum_of_rmses = float(np.sqrt(plain["r2"].mean()) + np.sqrt(learned["r2"].mean())) or 1.0
        # a − b = (a² − b²) / (a + b)
        return {"rmse": unit * margins["r2"] / sum_of_rmses, "mae": unit * margins["mae"], "r2": margins["r2"]}

    @property
    def _sides(self) -> tuple[Side, Side]:
        return self.baseline, self.learned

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
