"""What an encoder implements."""

from collections.abc import Mapping
from typing import Any, Protocol

from simsearch.numeric.arrays import Array, Features


class Encoder(Protocol):
    """Turns columns into features.

    The class may set three switches:

    - `standardize = True`: the features are standardised. Otherwise they are used as given.
    - `unit = True`: each row has length 1 or is all zeros, and rows are compared by cosine.
    - `costly = True`: each row is encoded once, and its features are stored with it. `retrain` does not fit it again.

    It may also have `sections(state)`, the widths of runs of features that a learner can weigh apart. A costly
    encoder may have three more methods, each of which takes the values of some rows:

    - `encode_queries(values, state)`, where a query is encoded differently from an item.
    - `passages(values, state)`, for texts: for each, its (start, end) pairs, or none where it is encoded whole.
    - `thumbnails(values)`: for each, a small data: URL or None, which is stored with the row.
    """

    @property
    def accepts(self) -> str:
        """The column type that it reads, which decides what `values` is.

        "number": floats of shape (rows, columns), NaN where empty. The others come one column at a time. "category",
        "text" and "picture": strings or None. "tokens": tuples of strings. "date": datetime64, NaT where empty.
        "vector": floats of shape (rows, width), a row of NaN where empty. "sparse": a SciPy CSR array.
        """

    def fit(self, values: Array) -> Mapping[str, Any]:
        """Return what `encode` needs to remember: arrays and JSON values, by name."""

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        """Return finite features of shape (rows, features), dense or SciPy CSR."""
