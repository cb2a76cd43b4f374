"""Conversions between float32 and float64. Numbers keep the precision that they came in.

A float32 stands for its shortest decimal: the one nearest to 0.1 is 0.1, and not 0.10000000149.
"""

from collections.abc import Sequence

import numpy as np

from simsearch.numeric.arrays import Array, Features, blocks, concatenate, is_sparse
from simsearch.tables.values.numerals import EXACT

_BLOCK_VALUES = 1 << 15  # a block's temporaries stay in the processor's cache
_LARGE_VALUES = 1 << 20  # below this, doubling an array costs too little to avoid
_DIGITS = (6, 7, 8, 9)  # every decimal of six digits survives float32, and nine tell all float32 apart
_SMALLEST_SCALED = 1e-13  # a smaller number needs a power of ten that float64 does not hold exactly


def widened(narrow: Array) -> Array:
    """float32 as float64, each value as its shortest decimal. Whole numbers stay exact."""
    wide = narrow.astype(np.float64, order="C")
    flat = wide.reshape(-1)
    for block in blocks(len(flat), _BLOCK_VALUES):
        _shorten(flat[block])
    return wide


def _shorten(values: Array) -> None:
    sizes = np.abs(values)
    extreme = (sizes >= EXACT) | ((sizes > 0) & (sizes < _SMALLEST_SCALED))
    indices = np.flatnonzero((np.floor(sizes) < sizes) & ~extreme)
    exponents = np.floor(np.log10(sizes[indices]))
    for digits in _DIGITS:
        if not len(indices):
            break
        exact = values[indices]
        scales = 10.0 ** (digits - 1 - exponents)
        short = np.rint(exact * scales) / scales
        survives = short.astype(np.float32) == exact
        values[indices[survives]] = short[survives]
        indices = indices[~survives]
        exponents = exponents[~survives]
    values[extreme] = [float(str(value)) for value in values[extreme].astype(np.float32)]


def narrowed(wide: Array) -> Array:
    """As float32, with infinity for what is too large."""
    if wide.dtype == np.float32:
        return wide
    with np.errstate(over="ignore"):
        return wide.astype(np.float32)


def is_short(wide: Array) -> bool:
    """Whether float32 holds these numbers without loss, so that `widened` would give them back."""
    return np.array_equal(widened(narrowed(wide)), wide, equal_nan=True)


def row_blocks(matrix: Array) -> list[slice]:
    return list(blocks(len(matrix), _BLOCK_VALUES // max(matrix.shape[1], 1)))


def stacked(parts: Sequence[Features]) -> Features:
    """Concatenate rows, in a precision that loses nothing."""
    narrow = [part for part in parts if part.dtype == np.float32]
    wide = [part for part in parts if part.dtype != np.float32]
    if not narrow or not wide or is_sparse(parts[0]):
        return concatenate(parts)
    if sum(part.size for part in narrow) >= _LARGE_VALUES and all(map(is_short, wide)):
        return np.concatenate([narrowed(part) for part in parts])
    return np.concatenate([widened(part) if part.dtype == np.float32 else part for part in parts])


def equal_to_any(cells: Array, wanted: Array) -> Array:
    """Which cells hold one of some float64 values. A float32 is found by its exact value or its shortest decimal."""
    narrow = narrowed(wanted)
    is_exact = narrow == wanted
    as_float32 = narrow[is_exact | (widened(narrow) == wanted)]
    if cells.dtype == np.float32:
        return np.isin(cells, as_float32)
    # Beside a wider column, a float32 is stored with all its digits.
    return np.isin(cells, np.concatenate([wanted, as_float32, widened(narrow[is_exact])]))


def rows_equal_to_any(matrix: Array, wanted: Array) -> Array:
    """As `equal_to_any`, for whole rows."""
    forms = [narrowed(wanted)]
    if matrix.dtype != np.float32:
        forms = [wanted, widened(forms[0][(forms[0] == wanted).all(axis=1)])]
    keys = {tuple(row) for form in forms for row in form.tolist()}
    equal = equal_to_any(matrix[:, 0], wanted[:, 0])
    equal[equal] = [tuple(matrix[row].tolist()) in keys for row in np.flatnonzero(equal)]
    return equal
