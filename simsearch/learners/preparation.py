"""From encoded rows to the dense, scaled features that most learners read."""

from dataclasses import replace

import numpy as np

from simsearch.numeric.algebra import spectrum
from simsearch.numeric.arrays import Array, Features, is_sparse, sample
from simsearch.protocols import Task
from simsearch.similarities.maps import Affine, Chain, Columns, Map, chain, standardizer
from simsearch.similarities.scaling import tamed

TEXT_DIRECTIONS = 128
_LARGE_ROWS = 25_000
_TEXT_SAMPLE = 8000  # rows; more hardly move the leading directions


def all_cosine(task: Task) -> bool:
    """Whether every column is text or an embedding."""
    return all(group.kind == "cosine" for group in task.groups)


def is_large(task: Task) -> bool:
    """Whether there are so many rows that a quick search is worth a little accuracy."""
    return len(task.labels) > _LARGE_ROWS


def dense_width(task: Task) -> int:
    """How many of the inputs, which come first, are dense."""
    return sum(sum(group.sections) for group in task.groups if not group.sparse)


def values_per_row(task: Task) -> float:
    """How many inputs a product with one row has to read."""
    rows, width = task.inputs.shape
    return float(task.inputs.nnz / rows if is_sparse(task.inputs) else width)


def dense_scaler(inputs: Array, numbers: Array, scaling: str, seed: int) -> Map:
    """Centre every feature, and scale those marked as `numbers`. A constant feature is dropped, to change nothing."""
    varying = np.flatnonzero(np.ptp(inputs, axis=0) > 0)
    select: Map = Chain(())
    if 0 < len(varying) < inputs.shape[1]:
        select = Columns(varying, inputs.shape[1])
        inputs = inputs[:, varying]
        numbers = numbers[varying]
    if scaling == "tamed":
        return chain(select, tamed(inputs, numbers, seed))
    standard = standardizer(inputs, numbers)
    assert isinstance(standard, Affine)
    if scaling == "standard" or not numbers.any():
        return chain(select, standard)
    common = np.mean(standard.matrix[numbers] ** -2) ** -0.5  # one factor for all numbers preserves their proportions
    return chain(select, replace(standard, matrix=np.where(numbers, common, 1)))


def text_directions(inputs: Features, leading: int, seed: int) -> Affine:
    """Pass the `leading` dense features, and cut the sparse ones to their main directions, by subspace iteration."""
    rng = np.random.default_rng(seed)
    text = inputs[sample(inputs.shape[0], _TEXT_SAMPLE, rng)][:, leading:].astype(np.float32)
    basis = text.T @ rng.standard_normal((text.shape[0], TEXT_DIRECTIONS), dtype=np.float32)
    basis = text.T @ np.linalg.qr(text @ basis)[0]
    values, vectors = spectrum(basis.T @ basis, TEXT_DIRECTIONS)
    directions = basis @ (vectors / np.sqrt(values)).astype(np.float32)

    matrix = np.zeros((inputs.shape[1], leading + len(values)), np.float32)
    matrix[:leading, :leading] = np.eye(leading)
    matrix[leading:, leading:] = directions
    return Affine(matrix, shift=np.concatenate([np.zeros(leading), text.mean(axis=0) @ directions]))
