"""What the commands print: JSON Lines for programs, aligned text for people. Stored text is always inert."""

import json
import re
import shutil
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from simsearch import progress
from simsearch.errors import SimsearchWarning

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NARROWEST_LAST_COLUMN = 30


def emit(record: Mapping[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))


def inert(text: str) -> str:
    """Spell out what a terminal would obey."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str = "") -> None:
    print(_inert_lines(text))


def complain(text: str) -> None:
    print(_inert_lines(text), file=sys.stderr)


def _inert_lines(text: str) -> str:
    return "\n".join(map(inert, text.split("\n")))


def cell(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return "" if value is None else inert(str(value))


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, cut: bool = False) -> None:
    """Print aligned columns. With `cut`, the last one ends at the edge of the terminal."""
    rows = [list(row) for row in rows]
    lines = [[cell(value) for value in row] for row in ([headers] if any(headers) else []) + rows]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    numeric = [all(isinstance(row[i], int | float | None) for row in rows) for i in range(len(widths))]
    room = max(shutil.get_terminal_size((120, 0)).columns - sum(widths[:-1]) - 2 * len(widths), _NARROWEST_LAST_COLUMN)
    for line in lines:
        if cut and len(line[-1]) > room:
            line[-1] = line[-1][: room - 1] + "…"
        gaps = [" " * (width - _width(text)) for text, width in zip(line, widths, strict=True)]
        padded = [gap + text if right else text + gap for text, gap, right in zip(line, gaps, numeric, strict=True)]
        print("  ".join(padded).rstrip())


def show_facts(facts: Mapping[str, object]) -> None:
    show_table(["", ""], [(name, cell(value)) for name, value in facts.items()])


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[progress.Advance]:
    if not sys.stderr.isatty():
        complain(f"{description}...")
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(escape(inert(description)), total=total)
        yield lambda done: bars.advance(task, done)


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notes, warnings and progress on stderr."""
    import logging

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            complain(f"note: {record.getMessage()}")

    handler, level = Notes(), progress.logger.level
    progress.logger.addHandler(handler)
    progress.logger.setLevel(logging.INFO)
    token = progress.display.set(_bar)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", SimsearchWarning)
            warnings.showwarning = lambda message, *where, **more: complain(f"warning: {message}")
            yield
    finally:
        progress.display.reset(token)
        progress.logger.setLevel(level)
        progress.logger.removeHandler(handler)
