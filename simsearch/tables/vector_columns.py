"""Columns of vectors."""

import numpy as np

from simsearch.numeric.arrays import Array, Features, objects
from simsearch.tables.given import as_json, decoded, marked
from simsearch.tables.values.cells import CellError, RawColumn, fit_float64, is_missing
from simsearch.tables.values.floats import is_short, narrowed, row_blocks
from simsearch.tables.values.lists import TRUNCATED, vector_items
from simsearch.tables.values.numerals import LARGEST

TOO_LARGE = "is not a finite number within ±3.4e38. Replace it, or leave the cell empty."


def dense_vectors(cells: RawColumn, width: int | None, lenient: bool, advice: str) -> tuple[Array, bool]:
    """(the matrix, whether the cells had to be parsed one by one).

    An empty cell is a row of NaN. If `lenient`, so is a cell that is no vector of this width.
    """
    if cells.kind == "vector" and cells.is_native_exact():
        try:
            return _checked(cells.native(), width), False
        except CellError:
            if not lenient:
                raise
    return _parsed_vectors(cells, width, lenient, advice), True


def _parsed_vectors(cells: RawColumn, width: int | None, lenient: bool, advice: str) -> Array:
    values, codes = cells.coded
    vectors = {}
    for position, value in enumerate(values):
        try:
            vector = parse_vector(value, width, advice)
        except ValueError as error:
            if lenient:
                continue
            raise cells.fault(position, str(error)) from None
        if vector is not None:
            vectors[position] = vector
            width = len(vector)
    matrix = np.full((len(values), width or 1), np.nan)
    while vectors:
        position, vector = vectors.popitem()
        matrix[position] = vector
    return matrix if len(values) == len(codes) else matrix[codes]


def parse_vector(value: object, width: int | None, advice: str) -> Array | None:
    """None for an empty cell. Raises ValueError with what is wrong with any other that is no vector."""
    items = [] if is_missing(value) else vector_items(value)
    if not items:
        return None
    if TRUNCATED in items:
        raise ValueError("was cut short when it was printed or saved. Save the vectors as lists, or in Parquet.")
    try:
        vector = np.array(items, np.float64).reshape(len(items))
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"is not a list of numbers. {advice}") from None
    if width not in (None, len(vector)):
        raise ValueError(_wrong_width(len(vector), width))
    if not np.abs(vector).max() <= LARGEST and not np.isnan(vector).all():
        raise ValueError(f"holds a value that {TOO_LARGE}")
    return vector


def _checked(matrix: Array, width: int | None) -> Array:
    if width not in (None, matrix.shape[1]):
        raise CellError(0, f"the vector {_wrong_width(matrix.shape[1], width)}")
    for rows in row_blocks(matrix):
        block = narrowed(matrix[rows])
        suspects = np.flatnonzero(~np.isfinite(block).all(axis=1))
        broken = suspects[~np.isnan(block[suspects]).all(axis=1)]
        if len(broken):
            raise CellError(rows.start + int(broken[0]), f"the vector holds a value that {TOO_LARGE}")
    return matrix


def _wrong_width(found: int, width: int | None) -> str:
    return f"has {found} numbers, but the column's vectors have {width}. Make them the same length."


def narrowest(matrix: Array) -> tuple[Array, Array | None]:
    """(the matrix as float32 if that loses nothing, its `Table.given` column).

    Most embeddings were float32 before they were written out, either with their shortest digits or with all of them.
    """
    if matrix.dtype == np.float32:
        return matrix, None
    all_digits = np.zeros(len(matrix), bool)
    for rows in row_blocks(matrix):
        block = matrix[rows]
        exact = (narrowed(block) == block).all(axis=1)
        if not is_short(block[~exact]):
            return matrix, None
        all_digits[rows] = exact & (block != np.floor(block)).any(axis=1)
    return narrowed(matrix), marked(all_digits)


def given_vectors(cells: RawColumn, matrix: Array, marks: Array | None, written: bool) -> Array | None:
    """The `marks` of `narrowest`, with the cells added that are something other than a list of their numbers."""
    values, codes = cells.coded
    invalid = np.zeros(len(values), bool)
    invalid[codes] = np.isnan(matrix[:, 0])
    texts = objects(
        None if _round_trips(value, is_invalid, written) else as_json(value)
        for value, is_invalid in zip(values, invalid.tolist(), strict=True)
    )
    if not any(texts):
        return marks
    return np.where(texts.astype(bool)[codes], texts[codes], np.asarray(marks))


def _round_trips(value: object, invalid: bool, written: bool) -> bool:
    if value is None or (written and is_missing(value)):
        return True
    return not invalid and (fit_float64(value) if isinstance(value, list) else written)


def sparse_vectors(cells: RawColumn, width: int | None) -> Features:
    """A CSR array, from a sparse matrix, from vectors, or from dicts of position and value as `records` gives them."""
    from scipy import sparse

    if cells.kind == "sparse":
        matrix = cells.native()
    elif width and cells.kind is None and all(isinstance(decoded(value), dict | None) for value in cells.coded[0]):
        matrix = _from_entries(cells, width)
    else:
        vectors, _ = dense_vectors(cells, width, lenient=False, advice="Give a sparse matrix.")
        matrix = sparse.csr_array(np.nan_to_num(vectors))
    if width not in (None, matrix.shape[1]):
        raise CellError(0, f"the vector {_wrong_width(matrix.shape[1], width)}")
    broken = np.flatnonzero(~(np.abs(matrix.data) <= LARGEST))
    if len(broken):
        row = int(np.searchsorted(matrix.indptr, broken[0], "right")) - 1
        raise CellError(row, f"the vector holds a value that {TOO_LARGE}")
    return matrix


def _from_entries(cells: RawColumn, width: int) -> Features:
    from scipy import sparse

    values, codes = cells.coded
    indices: list[int] = []
    numbers: list[float] = []
    ends = [0]
    for position, entries in enumerate(values):
        try:
            for index, number in (decoded(entries) or {}).items():
                indices.append(range(width).index(int(index)))
                numbers.append(float(number))
        except (ValueError, TypeError, OverflowError):
            raise cells.fault(position, f"must map positions below {width:,} to numbers. Correct it.") from None
        ends.append(len(indices))
    matrix = sparse.csr_array((np.array(numbers), np.array(indices, np.int32), ends), shape=(len(values), width))[codes]
    matrix.sum_duplicates()
    return matrix
