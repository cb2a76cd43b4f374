"""The input that plugins are checked on. It has the empty cells and the zeros that real tables have."""

import base64
import struct
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array, Features, objects

_ROWS = 24
_FEWEST_ROWS = 8
_EMPTY_ROWS = [1, -2]  # one among the rows that are fitted on, and one among the others
_DATE_SPAN_MS = 4e10  # over a year
_PICTURE_SIDE = 32
_WORDS = "red apple of a green pear café 42 Old river über stone mill x7 harbour extraordinarily"


def for_similarity(similarity: Any) -> Array:
    batches = {
        "vector": _numbers(0),
        "text": objects(map(" ".join, _token_lists())),
        "set": objects(map(frozenset, _token_lists())),
    }
    return _inputs(similarity, batches)


def for_encoder(encoder: Any) -> Features:
    tokens = _token_lists()
    delays = (_numbers(np.nan)[:, 0] * _DATE_SPAN_MS).astype("timedelta64[ms]")
    batches = {
        "number": _numbers(np.nan),
        "category": objects(words[0] if words else None for words in tokens),
        "text": objects(" ".join(words) or None for words in tokens),
        "tokens": objects(tokens),
        "date": np.datetime64("2020-01-01", "ms") + delays,
        "vector": _numbers(np.nan),
        "sparse": _numbers(0),
        "picture": _pictures(),
    }
    if encoder.accepts == "sparse":
        from scipy import sparse

        return sparse.csr_array(_inputs(encoder, batches))
    return _inputs(encoder, batches)


def classes(count: int, width: int) -> tuple[Array, Array]:
    """(rows, labels): three classes that lie well apart in the first two columns. The others are noise."""
    labels = np.arange(count) % 3
    rows = np.random.default_rng(0).normal(size=(count, width))
    angles = 2 * np.pi * labels / 3
    rows[:, :2] = 0.3 * rows[:, :2] + np.column_stack([np.cos(angles), np.sin(angles)])
    return rows, labels


def _inputs(plugin: Any, batches: dict[str, Array]) -> Array:
    """The plugin's own examples, in the form that the core gives, or else the batch that it accepts."""
    if plugin.accepts not in batches:
        raise SimsearchError(f"accepts is {plugin.accepts!r}, and must be one of {', '.join(batches)}.")
    ours = batches[plugin.accepts]
    if not hasattr(plugin, "examples"):
        return ours
    examples = plugin.examples()
    own = objects(examples) if ours.dtype == object else np.array(examples, ours.dtype)
    if own.ndim != ours.ndim or len(own) < _FEWEST_ROWS:
        raise SimsearchError(f"examples() gave shape {own.shape}, not {ours.ndim}-D with {_FEWEST_ROWS} rows or more.")
    return own


def _numbers(blank: float) -> Array:
    """None is negative, so that they are histograms too."""
    numbers = np.random.default_rng(0).random((_ROWS, 8)) ** 2
    numbers[_EMPTY_ROWS] = blank
    return numbers


def _pictures() -> Array:
    """Data URLs of bitmaps, each with stripes of its own colours."""
    stripes = np.random.default_rng(0).integers(256, size=(_ROWS, _PICTURE_SIDE, 1, 3), dtype=np.uint8)
    urls = objects(_bitmap(colours.repeat(_PICTURE_SIDE, axis=1)) for colours in stripes)
    urls[_EMPTY_ROWS] = None
    return urls


def _bitmap(pixels: Array) -> str:
    """The simplest form of BMP: a header of 26 bytes, and three bytes a pixel."""
    height, width, _ = pixels.shape
    header = struct.pack("<2sI4xIIHHHH", b"BM", 26 + pixels.size, 26, 12, width, height, 1, 24)
    return "data:image/bmp;base64," + base64.b64encode(header + pixels.tobytes()).decode()


def _token_lists() -> list[tuple[str, ...]]:
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 8, _ROWS)
    sizes[_EMPTY_ROWS] = 0
    return [tuple(rng.choice(_WORDS.split(), size, replace=False).tolist()) for size in sizes]
