"""Classify series whose two events come at any time. Run it with `python -m simsearch_dtw.example`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simsearch import Collection

BUILDS: dict[str, dict[str, Any]] = {
    "default": {},
    "--learner none": {"learner": "none"},
    "--similarity dtw --learner none": {"similarity": "dtw", "learner": "none"},
    "--similarity dtw --learner landmark": {"similarity": "dtw", "learner": "landmark"},
}


def two_steps(count: int, rng: np.random.Generator, length: int = 64) -> tuple[NDArray[Any], NDArray[Any]]:
    """Noise with a step in each half, of any width and at any place. The class says which way each step goes."""
    series = rng.normal(size=(count, length))
    labels = rng.integers(4, size=count)
    for row, label in zip(series, labels, strict=True):
        for half, rises in enumerate(divmod(label, 2)):
            width = rng.integers(length // 16, length // 8 + 1)
            start = half * length // 2 + rng.integers(length // 2 - 2 * width + 1)
            row[start : start + 2 * width] = np.repeat([-5, 5] if rises else [5, -5], width)
    return series, labels


def measure(seed: int, builds: dict[str, dict[str, Any]] = BUILDS) -> dict[str, float]:
    """The accuracy of each build on 100 new series, after 60 labelled ones."""
    rng = np.random.default_rng(seed)
    series, labels = two_steps(60, rng)
    queries, truth = two_steps(100, rng)
    built = {name: Collection.build(series, label=labels, **options) for name, options in builds.items()}
    return {name: float(np.mean(items.classify(queries).labels == truth)) for name, items in built.items()}


if __name__ == "__main__":
    runs = [measure(seed) for seed in range(3)]
    print("| Build | Accuracy | Range |\n|---|---|---|")
    for name in BUILDS:
        values = [run[name] for run in runs]
        print(f"| {name} | {np.mean(values):.2f} | {min(values):.2f} to {max(values):.2f} |")
