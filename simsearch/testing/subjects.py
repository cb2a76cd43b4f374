"""Each kind of plugin as a subject: something that is fitted, and then answers a batch with one row for each input.

A subject's methods named `check_*` are its checks. They raise `Failed`.
"""

import functools
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, is_sparse
from simsearch.serialization import dumps, loads

# How far answers may differ, as a share of the largest.
_NARROWED = 1e-2  # the input itself was rounded, which a steep function magnifies
_ROUNDED = 1e-3  # float32 sums were taken in another order
_RELOADED = 1e-5  # stored arrays may be float32
_REPEATED = 1e-7  # the same arithmetic ran again


class Failed(Exception):
    """A check's failure, as a sentence."""


def expect(holds: object, problem: str) -> None:
    if not holds:
        raise Failed(problem)


def expect_close(found: Array, wanted: Array, problem: str, tolerance: float = _ROUNDED) -> None:
    """The tolerance is a share of the largest value."""
    expect(found.shape == wanted.shape, f"{problem}: the shape is {found.shape}, not {wanted.shape}.")
    gap = np.abs(found.astype(np.float64) - wanted).max()
    expect(gap <= tolerance * np.abs(wanted).max(), f"{problem}, by up to {gap:.3g}.")


def read_only(array: Array) -> Array:
    copy = array.copy()
    values: Any = copy.data if is_sparse(copy) else copy
    values.flags.writeable = False
    return copy


class Subject:
    """The checks that hold for every kind."""

    def __init__(self, plugin: Any, inputs: Array) -> None:
        self.plugin = plugin
        self.inputs = inputs

    def fit(self) -> Any:
        raise NotImplementedError

    def answer(self, model: Any, inputs: Array) -> Array:
        raise NotImplementedError

    def output(self) -> tuple[Array, tuple[int, ...]]:
        """(what the plugin itself returned, the shape that was expected)."""
        raise NotImplementedError

    def reloaded(self) -> Any:
        return loads(dumps(self.model))

    @functools.cached_property
    def model(self) -> Any:
        return self.fit()

    @functools.cached_property
    def answers(self) -> Array:
        return self.answer(self.model, self.inputs.copy())

    def check_shape(self) -> None:
        output, expected = self.output()
        expect(output.shape == expected, f"It returned shape {output.shape} where {expected} was expected.")

    def check_finite(self) -> None:
        expect(
            np.isfinite(self.output()[0].astype(np.float64)).all(),
            "It returned NaN or infinity. Input can be empty, or all zeros.",
        )

    def check_batch(self) -> None:
        rows = [self.answer(self.model, self.inputs[[row]]) for row in range(self.inputs.shape[0])]
        expect(len({row.shape for row in rows}) == 1, "The shape of a row's answer depends on the row.")
        expect_close(np.concatenate(rows), self.answers, "Rows alone and in a batch get different answers")

    def check_input(self) -> None:
        inputs = self.inputs
        if inputs.dtype == np.float64:
            inputs = inputs.astype(np.float32)
        answers = self.answer(self.model, read_only(inputs))
        expect_close(answers, self.answers, "Float32 input changes the answers", _NARROWED)

    def check_seed(self) -> None:
        again = self.answer(self.fit(), self.inputs.copy())
        expect_close(again, self.answers, "The same input and seed gave different answers", _REPEATED)

    def check_reload(self) -> None:
        again = self.answer(self.reloaded(), self.inputs.copy())
        expect_close(again, self.answers, "Only plain fields are saved, and the reloaded answers differ", _RELOADED)
