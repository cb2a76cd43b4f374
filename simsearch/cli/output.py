"""What the commands print: JSON Lines for programs, aligned text for people. Stored text is always inert."""

import io
import itertools
import json
import os
import re
import shutil
import sys
import textwrap
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from simsearch import progress
from simsearch.errors import SimsearchError, SimsearchWarning, in_shell

if TYPE_CHECKING:
    from simsearch.collection.results import Result

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NARROWEST_LAST_COLUMN = 30
_WIDTH_OF_A_PIPE = 120
_PASSAGE_LINES = 4
_GAP = "  "
_SLIGHT_EFFECT = 0.02  # of the strongest: a column that does less is not mentioned


def emit(record: Mapping[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))


def print_result(result: "Result", *, as_json: bool, as_csv: bool, **options: bool) -> bool:
    """Print a result for a program, if one of the two forms was asked for. `options` go to its `to_dicts`."""
    if as_json and as_csv:
        raise SimsearchError("Give either --json or --csv.")
    if as_json:
        for line in result.to_dicts(**options):
            emit(line)
    if as_csv:
        _print_csv(result, **options)
    return as_json or as_csv


def _print_csv(result: "Result", **options: bool) -> None:
    """A file or a pipe gets the exact cells, in UTF-8 with CRLF. A terminal gets its control characters spelled out."""
    from simsearch.collection.results import csv_lines

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    sys.stdout.writelines(csv_lines(result, inert if sys.stdout.isatty() else str, **options))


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
    """A figure to four digits, and anything else as text."""
    if value is None:
        return ""
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return inert(str(value))


def stored_cell(value: object) -> str:
    """A user's own number keeps all its digits."""
    if isinstance(value, list | tuple):
        return ", ".join(map(stored_cell, value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return cell(value)


def row_in_a_line(fields: Mapping[str, object]) -> str:
    return " | ".join(map(stored_cell, fields.values()))


def strongest(effects: Mapping[str, float], sign: int, most: int) -> list[str]:
    """The columns that count most in one direction, each with its effect."""
    least = _SLIGHT_EFFECT * max(map(abs, effects.values()), default=0)
    names = [name for name, effect in effects.items() if sign * effect > least]
    names.sort(key=lambda name: -abs(effects[name]))
    return [f"{name} {effects[name]:+.2f}" for name in names[:most]]


def _width(text: str) -> int:
    """In a terminal's columns: none for a combining mark, and two for a wide character."""
    spacing = [character for character in text if not unicodedata.combining(character)]
    return len(spacing) + sum(unicodedata.east_asian_width(character) in "WF" for character in spacing)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, cut: bool = False) -> None:
    """Print aligned columns. With `cut`, the last one ends at the edge of the terminal."""
    rows = [list(row) for row in rows]
    lines = [[cell(value) for value in row] for row in rows]
    if any(headers):
        lines.insert(0, [cell(header) for header in headers])
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    numeric = [all(isinstance(row[place], int | float | None) for row in rows) for place in range(len(widths))]
    taken = sum(widths[:-1]) + len(_GAP) * len(widths)
    room = max(shutil.get_terminal_size((_WIDTH_OF_A_PIPE, 0)).columns - taken, _NARROWEST_LAST_COLUMN)
    for line in lines:
        if cut and len(line[-1]) > room:
            line[-1] = line[-1][: room - 1] + "…"
        print(_GAP.join(map(_padded, line, widths, numeric)).rstrip())


def show_columns(columns: Mapping[str, Iterable[object]], *, cut: bool = False) -> None:
    show_table(list(columns), zip(*columns.values(), strict=True), cut=cut)


def _padded(text: str, width: int, to_the_right: bool) -> str:
    spaces = " " * (width - _width(text))
    return spaces + text if to_the_right else text + spaces


def show_marked(passage: str, marks: Sequence[Sequence[int]]) -> None:
    """A few indented lines, from where most of the marked words are. Those are bold, or else between asterisks."""
    width = min(shutil.get_terminal_size((_WIDTH_OF_A_PIPE, 0)).columns, _WIDTH_OF_A_PIPE)
    room = _PASSAGE_LINES * width

    def variety(start: int) -> int:
        return len({passage[first:last].casefold() for first, last in marks if start <= first < start + room - width})

    start = max((first for first, _ in marks), key=variety, default=0)
    start = 0 if len(passage) <= room else passage.rfind(" ", 0, max(start - width // 2, 0)) + 1
    cuts = [start, *(bound for mark in marks if mark[0] >= start for bound in mark), len(passage)]
    pieces = [inert(re.sub(r"\s+", " ", passage[first:last])) for first, last in itertools.pairwise(cuts)]
    text = "… " * bool(start) + "".join(f"\0{piece}\1" if number % 2 else piece for number, piece in enumerate(pieces))
    lines = textwrap.wrap(
        text, width, initial_indent="    ", subsequent_indent="    ", max_lines=_PASSAGE_LINES, placeholder=" …"
    )
    on, off = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else ("*", "*")
    print("\n".join(lines).replace("\0", on).replace("\1", off) + off * (off != "*"))


def show_facts(facts: Mapping[str, object]) -> None:
    show_table(["", ""], [(name, cell(value)) for name, value in facts.items()])


@contextmanager
def _bar(description: str, total: int | None, quiet: bool) -> Iterator[progress.Advance]:
    if quiet:
        yield lambda done: None
        return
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

    handler = Notes()
    level = progress.logger.level
    progress.logger.addHandler(handler)
    progress.logger.setLevel(logging.INFO)
    display = progress.display.set(_bar)
    shell = in_shell.set(True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", SimsearchWarning)
            warnings.showwarning = lambda message, *where, **more: complain(f"warning: {message}")
            yield
    finally:
        in_shell.reset(shell)
        progress.display.reset(display)
        progress.logger.setLevel(level)
        progress.logger.removeHandler(handler)


@contextmanager
def after_storing() -> Iterator[None]:
    """A failure in here does not fail the command, since a script would then repeat a write that was made."""
    try:
        yield
        sys.stdout.flush()
    except (OSError, SimsearchError) as error:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        try:
            complain(f"warning: The change is stored, but its report could not be printed: {error}")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def report(sentence: str, facts: Mapping[str, Any], as_json: bool, items: Sized | None = None) -> None:
    """Say what a write did and, given the collection, how many items it has now."""
    with after_storing():
        if items is not None:
            facts = {**facts, "items": len(items)}
            sentence += f" The collection has {facts['items']:,} items."
        if as_json:
            emit(facts)
        else:
            say(sentence)


def percent(probability: float) -> str:
    """Only a certainty is 0% or 100%."""
    if 0.99 < probability < 1:
        return ">99%"
    if 0 < probability < 0.01:
        return "<1%"
    return f"{probability:.0%}"
