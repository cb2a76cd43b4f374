"""What encoders, index kinds, readers, re-rankers and exporters implement."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from simsearch.numeric.arrays import Array, Features
from simsearch.protocols.similarity import Metric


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


class IndexKind(Protocol):
    """One kind of index. The core measures its recall, sets its effort, stores it, and handles filters and changes.

    It has one of these two methods:

    - `parameters(effort)`, where `build` returns a FAISS index, gives new `faiss.SearchParameters` or None. Recall
      should rise with `effort`, which starts at 1.
    - `load(data)`, where `build` returns an `IndexStructure`, makes one from a memoryview of what its `save` gave.

    Optional class attributes:

    - `rescore = True`: its distances are approximate, so more hits are fetched and re-scored from the exact vectors.
    - `overfetch`: with `rescore`, the most hits to fetch for each one wanted (2 by default). The core measures how
      many are needed.
    - `exact = True`: nothing is built, and the core scans the vectors.

    Optional methods:

    - `candidates(vectors, metric, total)` lists other kinds for these vectors, out of a collection's `total`. The
      core takes the one that reaches the recall with the least work. `metric` is "l2", "ip" or "l1".
    - `auto_candidates(vectors, metric)` lists those that the kind `auto` should try.
    - `work(count, dimensions, scanned)` is the cost of a query that meets `scanned` of `count` vectors, in rough
      nanoseconds. Each candidate must have it. It is a formula and not a timing, so that builds repeat.
    - `scanned(count, effort)` is how many vectors a query meets, in anything but FAISS's inverted files.
    """

    @property
    def metrics(self) -> Sequence[Metric]:
        """The metrics that it can compute."""

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        """Return an index of the float32 `vectors` under their row numbers. `metric` is FAISS's constant."""


class IndexStructure(Protocol):
    """An index that is not FAISS's. It never changes, and threads share it."""

    def search(self, queries: Array, k: int, effort: int) -> tuple[Array, Array]:
        """Return (distances, row numbers) of shape (queries, k), the nearest first, as a FAISS index does.

        So "l2" is squared, "ip" is the product itself, and a hit that it lacks has the row -1 and the worst distance.
        Recall should rise with `effort`, which starts at 1.
        """

    def save(self) -> bytes:
        """Return what the kind's `load` takes."""


class Reader(Protocol):
    """Reads one file format, wherever a path is given as data, queries or pairs.

    Optional members:

    - `signatures`: the bytes that such files begin with. They find a file whatever its name.
    - a field `header: bool | None = True`. It is False when the user says that the file has no
      header, and None when the file may or may not have one.
    - `examples()`: small files for the checks, as a dict from a file's name to its bytes.
    """

    @property
    def suffixes(self) -> Sequence[str]:
        """How the names of its files end, such as ".fasta". Case and a further ".gz" are ignored."""

    def read(self, path: Path) -> object:
        """Return anything that `build` accepts: dicts, strings, an array or a data frame."""


class Reranker(Protocol):
    """Scores a query's best hits again, from their rows. An optional attribute `depth` is how many it is given."""

    def rescore(self, query: dict[str, Any], items: list[dict[str, Any]], scores: Array) -> Sequence[float] | Array:
        """Return a finite score for each item, in their order. Higher is better.

        A row is a dict of its cells, with None for an empty one. The items come best first, with their `scores` so far.
        """


class Exporter(Protocol):
    """Writes a collection out for other software.

    With `remote = True` it writes to a server: `out` is then the target as typed, and a field `force` receives --force.
    """

    def export(self, collection: Any, out: Any) -> Mapping[str, Any] | None:
        """Write a read-only `simsearch.Collection` to the path `out`. Return the facts to print, as JSON values."""
