"""The input that plugins are checked on. It has the empty cells and the zeros that real tables have."""

from typing import Any

import numpy as np

from simsearch.arrays import Array, objects
from simsearch.errors import SimsearchError

_ROWS, _FEWEST_ROWS = 24, 8
_WORDS = "red apple of a green pear café 42 Old river über stone mill x7 harbour extraordinarily"


def for_similarity(similarity: Any) -> Array:
    sets = objects(map(frozenset, _token_lists()))
    batches = {"vector": _numbers(0), "text": objects(map(" ".join, _token_lists())), "set": sets}
    return _choose(similarity, batches)


def for_encoder(encoder: Any) -> Array:
    tokens = _token_lists()
    dates = np.datetime64("2020-01-01", "ms") + (_numbers(np.nan)[:, 0] * 4e10).astype("timedelta64[ms]")
    batches = {
        "number": _numbers(np.nan),
        "category": objects(words[0] if words else None for words in tokens),
        "text": objects(" ".join(words) or None for words in tokens),
        "tokens": objects(tokens),
        "date": dates,
        "vector": _numbers(np.nan),
    }
    return _choose(encoder, batches)


def classes(count: int, width: int) -> tuple[Array, Array]:
    """(rows, labels): three classes that lie well apart in the first two columns. The others are noise."""
    labels = np.arange(count) % 3
    rows = np.random.default_rng(0).normal(size=(count, width))
    angles = 2 * np.pi * labels / 3
    rows[:, :2] = 0.3 * rows[:, :2] + np.column_stack([np.cos(angles), np.sin(angles)])
    return rows, labels


def _choose(plugin: Any, batches: dict[str, Array]) -> Array:
    """The plugin's own examples, in the form that the core gives, or else the batch that it accepts."""
    if plugin.accepts not in batches:
        raise SimsearchError(f"accepts is {plugin.accepts!r}, and must be one of {', '.join(batches)}.")
    ours = batches[plugin.accepts]
    if not hasattr(plugin, "examples"):
        return ours
    own = objects(plugin.examples()) if ours.dtype == object else np.array(plugin.examples(), ours.dtype)
    if own.ndim != ours.ndim or len(own) < _FEWEST_ROWS:
        raise SimsearchError(f"examples() gave shape {own.shape}, not {ours.ndim}-D with {_FEWEST_ROWS} rows or more.")
    return own


def _numbers(blank: float) -> Array:
    """None is negative, so that they are histograms too."""
    numbers = np.random.default_rng(0).random((_ROWS, 8)) ** 2
    numbers[[1, -2]] = blank
    return numbers


def _token_lists() -> list[tuple[str, ...]]:
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 8, _ROWS)
    sizes[[1, -2]] = 0
    return [tuple(rng.choice(_WORDS.split(), size, replace=False).tolist()) for size in sizes]
