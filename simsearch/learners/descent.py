"""The one optimiser: Adam with a cosine decay, for a fixed number of steps."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from simsearch.arrays import Array


def descend(
    parameters: Sequence[Array],
    gradients: Callable[[], Sequence[Array]],
    steps: int,
    rate: float,
    constrain: Callable[[int], None] | None = None,
) -> None:
    """Change the parameters in place. `gradients` draws its own batch; `constrain` gets the steps left."""
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    for step in range(1, steps + 1):
        size = rate * (1 + math.cos(math.pi * (step - 1) / steps)) / 2 * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for parameter, gradient, mean, square in zip(parameters, gradients(), means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            parameter -= size * mean / (np.sqrt(square) + 1e-10)
        if constrain:
            constrain(steps - step)
