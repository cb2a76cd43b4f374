"""What an index kind implements."""

from collections.abc import Sequence
from typing import Any, Protocol

from simsearch.numeric.arrays import Array
from simsearch.protocols.similarity import Metric


class IndexKind(Protocol):
    """One FAISS structure. The core measures its recall, sets its effort, stores it, and handles filters and changes.

    Optional class attributes:

    - `rescore = True`: its distances are approximate, so spare hits are fetched and scored from the exact vectors.
    - `overfetch`: with `rescore`, the most hits to fetch for each one wanted (2 by default). The core measures how
      many are needed.
    - `exact = True`: nothing is built, and the core scans the vectors.

    Optional methods:

    - `candidates(vectors, metric, total)` lists other kinds for these vectors, out of a collection's `total`. The
      core takes the one that reaches the recall with the least work. `metric` is "l2", "ip" or "l1".
    - `work(count, dimensions, scanned)` is the cost of a query that meets `scanned` of `count` vectors, in rough
      nanoseconds. Each candidate must have it. It is a formula and not a timing, so that builds repeat.
    """

    @property
    def metrics(self) -> Sequence[Metric]:
        """The metrics that it can compute."""

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        """Return a FAISS index of the float32 `vectors` under their row numbers. `metric` is FAISS's constant."""

    def parameters(self, effort: int) -> Any:
        """Return new `faiss.SearchParameters`, or None. Recall should rise with `effort`, which starts at 1."""
