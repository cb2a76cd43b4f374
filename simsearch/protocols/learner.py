"""What a learner implements, and what it is given."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

import numpy as np

from simsearch.numeric.arrays import Array, Features
from simsearch.protocols.similarity import Similarity

Effort = Literal["low", "normal", "high"]


class GivenPairs(Protocol):
    """The pairs that the user judged: two arrays of row numbers, and whether each pair is similar."""

    @property
    def first(self) -> Array: ...

    @property
    def second(self) -> Array: ...

    @property
    def similar(self) -> Array: ...

    def __len__(self) -> int: ...


class Supervision(Protocol):
    """Labels, pairs or both, as batches of row numbers. A given pair overrules the labels."""

    def pairs(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Sample (first rows, second rows, signs): about half similar (+1) and half different (-1)."""

    def triplets(self, size: int, rng: np.random.Generator, near_misses: bool = True) -> tuple[Array, Array, Array]:
        """Sample (anchor rows, rows similar to them, rows different from them).

        Without labels, different rows have to be made up. With `near_misses`, half of those lie near their anchor.
        """

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Sample (about `size` distinct rows, a square mask of which are alike). Most have a partner among them."""

    def alike(self, first: Array, second: Array) -> Array:
        """Whether rows are known to be alike. The two arrays of row numbers are broadcast."""

    def take(self, rows: Array) -> Self:
        """The same for some rows (ascending), numbered from 0, with the pairs that lie among them."""

    @property
    def labelled(self) -> bool:
        """Whether the labels teach anything: some rows share one, and some do not."""

    @property
    def membership(self) -> Features:
        """A SciPy CSR array of shape (rows, classes), with a 1 for each label of each row. Tags give a row several."""

    @property
    def given(self) -> GivenPairs: ...

    @property
    def items(self) -> int:
        """This many rows come first, and can be found. Any others are queries that pairs name."""


@dataclass(frozen=True)
class FeatureGroup:
    """The run of a task's `inputs` that one encoder made."""

    columns: tuple[str, ...]
    span: slice
    kind: Literal["number", "cosine", "other"]
    """Numbers are in units of their own. Text and embeddings are compared by cosine. Categories are "other"."""
    sparse: bool
    sections: tuple[int, ...]
    """The widths of the parts that can be weighed apart: each number, or each kind of n-gram."""


class Task(Protocol):
    """What a learner learns from. Most need only `features`, `seed`, and `labels` or `supervision`."""

    @property
    def features(self) -> Features:
        """Centred, scaled float32 values of shape (rows, features): dense, unless the learner sets `reads_sparse`."""

    @property
    def labels(self) -> Array:
        """A class number for each row, from 0 with no gaps, or -1 where it has none.

        With tags, each distinct set is a class. With a quantity, each of a few ranges of its values is.
        """

    @property
    def quantities(self) -> Array | None:
        """When the label is a quantity, each row's value, or NaN where it has none."""

    @property
    def supervision(self) -> Supervision: ...

    @property
    def events(self) -> Features | None:
        """For a learner that `reads_events`: a SciPy CSR array of shape (baskets, rows), with a 1 for each event."""

    @property
    def seed(self) -> int:
        """The source of all randomness."""

    @property
    def effort(self) -> Effort:
        """How much work the user asked for."""

    @property
    def trial(self) -> bool:
        """Whether the result is only compared with others and thrown away, so that a smaller one will do."""

    @property
    def cache(self) -> MutableMapping[Any, Any]:
        """For results that several candidates can share. Every learner with these `features` sees the same one."""

    @property
    def inputs(self) -> Features:
        """The rows as they were encoded, in the user's own units. Sparse where a column is text."""

    @property
    def groups(self) -> Sequence[FeatureGroup]:
        """Where each column lies in `inputs`. Empty when --similarity reads texts or sets as they are."""

    @property
    def scale(self) -> Callable[[Features], Features]:
        """The function from inputs to `features`. It can be stored in a result."""

    @property
    def standardize(self) -> Callable[[Features], Features]:
        """The function from inputs to what the plain distance compares, feature for feature. It can be stored too."""


@dataclass(frozen=True)
class Matrix:
    """A learned square matrix over a task's features. The core factors, stores and indexes it.

    "mahalanobis" scores -sqrt((u - v) @ A @ (u - v)) and needs a positive semi-definite A. "bilinear" scores u @ A @ v.
    """

    A: Array
    form: Literal["mahalanobis", "bilinear"]


@dataclass(frozen=True)
class ItemVectors:
    """What is learned from events: two arrays of shape (rows, width). Row q scores queries[q] @ items[x] with row x.

    They are used for the rows that have events. Any other item, and a row that is given as a query, is placed by its
    columns: by `columns`, a similarity between inputs whose space has the metric "ip", or else by a regression that
    the core fits. Where that space is wider, its further dimensions serve every row.
    """

    queries: Array
    items: Array
    columns: Similarity | None = None


class Learner(Protocol):
    """Learns a similarity from labels, pairs or events. Optional members:

    - `embed(features, state)`: vectors of shape (rows, width), which are compared by Euclidean distance.
    - `projection(state)`: a matrix that multiplies the features before `embed`, fused with their scaling; or None.
    - `candidates(task)`: learners of this class for `auto` to try, the likeliest first. An empty list declines.
    - `ladders(task)`: a search grid. For each setting to tune, its values in order. The search starts in the middle.
    - `cost(task)`: about how many multiply-adds one query takes. By default, the count of the numbers stored.
    - `is_slow(task)`: whether training takes so long that `auto` should first try it on a few rows.
    - `scalings`: those of "standard", "raw" and "tamed" for `auto` to try. The first is the default.
    - `reads_sparse = True`: `task.features` and `embed` get text as SciPy CSR, and not as its leading directions.
    - `labels_only = True`: it does not read pairs, and a build that has some says so.
    - `reads_events = True`: it learns from `task.events`, and is used only where there are some.
    - a field `similarity`: it receives --similarity.
    """

    def fit(self, task: Task) -> Matrix | Mapping[str, Any] | Similarity | ItemVectors:
        """Return a Matrix, the state for `embed` (arrays and JSON values, by name), or a similarity between inputs.

        One that `reads_events` returns ItemVectors.
        """
