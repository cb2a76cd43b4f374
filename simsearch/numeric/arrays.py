"""The array types that the layers exchange, and the few operations that all of them need."""

from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Features: TypeAlias = Any
"""One row per item: a 2-D array, a SciPy CSR array, or a 1-D object array of texts or token sets."""
_Value = TypeVar("_Value")


def cached(cache: MutableMapping[Any, Any], key: Hashable, make: Callable[[], _Value]) -> _Value:
    """The value under a key in the `cache` of something immutable, made at its first use."""
    if key not in cache:
        cache[key] = make()
    value: _Value = cache[key]
    return value


def objects(values: Iterable[Any]) -> Array:
    """A 1-D object array. `np.array` would turn tuples of equal length into a second axis."""
    return np.fromiter(values, dtype=object)


def not_none(values: Array) -> Array:
    """Marks the entries of an object array that are there, such as the rows that have a label."""
    return np.asarray(np.not_equal(values, np.array(None)))


def factorize(values: Iterable[Any]) -> tuple[Array, Array]:
    """Return (distinct values in order of first appearance, each value's int32 position among them)."""
    positions: dict[Any, int] = {}
    codes = np.fromiter((positions.setdefault(value, len(positions)) for value in values), dtype=np.int32)
    return objects(positions), codes


def group_codes(groups: Iterable[Any]) -> Array:
    """A number from 0 for each row's group. A row with None is a group of its own."""
    return factorize(object() if group is None else group for group in groups)[1]


def is_sparse(features: Features) -> bool:
    return hasattr(features, "indptr")  # asking SciPy would import it on the query path


def dense(features: Features) -> Array:
    return np.asarray(features.toarray() if is_sparse(features) else features)


def concatenate(parts: Sequence[Features]) -> Features:
    """Put rows under one another."""
    if len(parts) == 1:
        return parts[0]
    if is_sparse(parts[0]):
        from scipy import sparse

        return sparse.vstack(parts, format="csr")
    return np.concatenate(parts)


def blocks(count: int, size: int) -> Iterator[slice]:
    """Cut `count` rows into slices of at most `size`."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def ranges(starts: Array, sizes: Array) -> Array:
    """The numbers of some ranges, one range after another."""
    ends = sizes.cumsum()
    return np.asarray(np.arange(ends[-1] if len(ends) else 0) + (starts - ends + sizes).repeat(sizes))


def gathered_runs(bounds: Array, chosen: Array) -> tuple[Array, Array]:
    """For runs that lie between neighbouring `bounds`: (the chosen runs' places, where each begins among those)."""
    firsts = bounds.take(chosen)
    sizes = bounds.take(chosen + 1) - firsts
    return ranges(firsts, sizes), sizes.cumsum() - sizes


def find_sorted(ascending: Array, wanted: Array) -> Array:
    """The place of each wanted value, or -1."""
    if not len(ascending):
        return np.full(wanted.shape, -1)
    places = np.searchsorted(ascending, wanted).clip(max=len(ascending) - 1)
    return np.where(ascending[places] == wanted, places, -1)


def sample(count: int, most: int, rng: np.random.Generator) -> Array:
    """At most `most` of `count` row numbers, ascending."""
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def thinned(rows: Features, enough: int) -> Features:
    """Every nth row: at least `enough` of them, where there are as many."""
    return rows[:: max(1, rows.shape[0] // enough)]


def first_of_each(ascending: Array) -> Array:
    """Marks the values that differ from the one before."""
    is_first = np.empty(len(ascending), bool)
    is_first[:1] = True
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return is_first


def distinct(values: Array) -> Array:
    """As `np.unique`, in a fraction of its time."""
    values = np.sort(values)
    return np.asarray(values[first_of_each(values)])


def unit(vectors: Array) -> Array:
    """Scale each row to length 1. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    scaled: Array = vectors / np.where(lengths > 0, lengths, 1)
    return scaled


def mix(values: Array) -> Array:
    """Scramble uint64 values (the SplitMix64 finaliser). Stored models depend on this function."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = values ^ (values >> np.uint64(31))
    return mixed
