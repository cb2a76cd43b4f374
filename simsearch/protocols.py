"""What plugins implement. This module is public.

A plugin is a frozen dataclass. Its fields of type bool, int, float, str or Literal (or one of these or None) are its
settings, reached by `--set`; `setting` gives one help and a range. Its docstring is its help. Everywhere, a
higher score means more alike. Arrays that a plugin is given may be read-only, and float32 or float64.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, runtime_checkable

import numpy as np

from simsearch.arrays import Array, Features
from simsearch.settings import setting

__all__ = [
    "Adaptive",
    "Encoder",
    "IndexKind",
    "Indexable",
    "Learner",
    "Matrix",
    "Metric",
    "Similarity",
    "Space",
    "Supervision",
    "Task",
    "setting",
]

Metric = Literal["l2", "ip", "l1"]
"""What FAISS computes: squared Euclidean distance, inner product, or Manhattan distance."""


class Similarity(Protocol):
    """How alike two items are. It need not be symmetric or positive semi-definite.

    It sees the user's own values. Optional class attributes, all False by default:

    - `standardize`: it gets standardised numbers wherever a model is learned on top of it.
    - `distance`: its score is minus a distance, so landmarks use exp(−rate · distance) with a fitted rate.
    - `costly`: a pair takes 0.1 ms or more, so fewer landmarks are used, and even a small collection is not scanned.
    """

    @property
    def accepts(self) -> str:
        """What a batch is: "vector" (a 2-D float array), "text" (strings) or "set" (frozensets of strings)."""

    def pairwise(self, queries: Features, items: Features) -> Array:
        """Score every query against every item. Returns finite values of shape (queries, items)."""


@runtime_checkable
class Adaptive(Protocol):
    """A similarity that takes something from the data, such as a width, before it is used."""

    def adapt(self, items: Features) -> Self:
        """Return a copy fitted to a sample of the items. It is stored with its fields, arrays included."""


@dataclass(frozen=True)
class Space:
    """Vectors among which FAISS finds what a similarity would."""

    metric: Metric
    embed_queries: Callable[[Features], Array]
    embed_items: Callable[[Features], Array]
    to_scores: Callable[[Array], Array] | None
    """Turns FAISS's values into scores, keeping their order. None marks a proxy, re-ranked by `pairwise`."""


@runtime_checkable
class Indexable(Protocol):
    """A similarity that FAISS can serve. Any other is searched through landmarks, and re-ranked."""

    def space(self) -> Space: ...


class Supervision(Protocol):
    """Labels, pairs or both, as batches of row numbers."""

    def pairs(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Draw (first rows, second rows, signs): about half similar (+1) and half different (-1)."""

    def triplets(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Draw (anchor rows, rows similar to them, rows different from them)."""


class Task(Protocol):
    """What a learner learns from."""

    @property
    def features(self) -> Array:
        """Centred, scaled float32 values of shape (rows, features)."""

    @property
    def supervision(self) -> Supervision: ...

    @property
    def seed(self) -> int:
        """The source of all randomness."""


@dataclass(frozen=True)
class Matrix:
    """A learned square matrix over a task's features. The core factors, stores and indexes it.

    "mahalanobis" scores -sqrt((u - v) @ A @ (u - v)) and needs a positive semi-definite A. "bilinear" scores u @ A @ v.
    """

    A: Array
    form: Literal["mahalanobis", "bilinear"]


class Learner(Protocol):
    """Learns a similarity from labels or pairs."""

    def fit(self, task: Task) -> Matrix: ...


class Encoder(Protocol):
    """Turns columns into features, which are used as given unless the class sets `standardize = True`."""

    @property
    def accepts(self) -> str:
        """The column type that it reads, which decides what `values` is.

        "number": floats of shape (rows, columns), NaN where empty. The others come one column at a time. "category"
        and "text": strings or None. "tokens": tuples of strings. "date": datetime64, NaT where empty. "vector": floats
        of shape (rows, width), a row of NaN where empty.
        """

    def fit(self, values: Array) -> Mapping[str, Any]:
        """Return what `encode` needs to remember: arrays and JSON values, by name."""

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        """Return finite features of shape (rows, features), dense or SciPy CSR."""


class IndexKind(Protocol):
    """One FAISS structure. The core measures its recall, sets its effort, stores it, and handles filters and changes.

    Set the class attribute `rescore = True` if its distances are approximate: more hits are then fetched, and scored
    again from the exact vectors.
    """

    @property
    def metrics(self) -> Sequence[Metric]:
        """The metrics that it can compute."""

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        """Return a FAISS index of the float32 `vectors` under their row numbers. `metric` is FAISS's constant."""

    def parameters(self, effort: int) -> Any:
        """Return new `faiss.SearchParameters`, or None. Recall should rise with `effort`, which starts at 1."""
