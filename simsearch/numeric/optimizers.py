"""The optimisers: Adam (Kingma and Ba, 2015) for weights, and hill climbing for settings."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from simsearch.numeric.arrays import Array

_BETA_1 = 0.9
_BETA_2 = 0.99  # shorter than the paper's 0.999, since runs here last hundreds of steps
_TINY = 1e-10

_Point = TypeVar("_Point")


class Adam:
    """Changes its parameters in place."""

    def __init__(self, parameters: Sequence[Array]) -> None:
        self._parameters = parameters
        self._means = [np.zeros_like(parameter) for parameter in parameters]
        self._squares = [np.zeros_like(parameter) for parameter in parameters]
        self._steps = 0

    def step(self, gradients: Sequence[Array], rate: float) -> None:
        self._steps += 1
        size = rate * math.sqrt(1 - _BETA_2**self._steps) / (1 - _BETA_1**self._steps)
        for parameter, gradient, mean, square in zip(
            self._parameters, gradients, self._means, self._squares, strict=True
        ):
            mean += (1 - _BETA_1) * (gradient - mean)
            square += (1 - _BETA_2) * (gradient * gradient - square)
            parameter -= size * mean / (np.sqrt(square) + _TINY)


def cosine_rates(rate: float, steps: int) -> list[float]:
    """A rate for each step, falling from `rate` towards 0 along half a cosine."""
    return [rate * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]


def descend(
    parameters: Sequence[Array],
    gradients: Callable[[], Sequence[Array]],
    steps: int,
    rate: float,
    constrain: Callable[[int], None] | None = None,
) -> None:
    """Run Adam at a falling rate. `gradients` samples its own batch; `constrain` gets the number of steps left."""
    adam = Adam(parameters)
    for done, current in enumerate(cosine_rates(rate, steps), start=1):
        adam.step(gradients(), current)
        if constrain:
            constrain(steps - done)


def hill_climb(grid: Sequence[_Point], start: int, best_of: Callable[..., _Point]) -> _Point:
    """Step along the grid from the position `start`, until `best_of(current, *untried neighbours)` is the current."""
    current = grid[start]
    paths = [grid[:start][::-1], grid[start + 1 :]]
    while (best := best_of(current, *(path[0] for path in paths if path))) is not current:
        paths = [path[1:] for path in paths if path and path[0] is best]
        current = best
    return current
