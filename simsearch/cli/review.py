"""`simsearch review`."""

import difflib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import simsearch
from simsearch.cli.options import Folder, Json, Queries
from simsearch.cli.output import emit, inert, say, stored_cell
from simsearch.cli.pair_output import percent
from simsearch.cli.stored import after_storing

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_ROUND = 10
_KEYS = "[y]es  [n]o  [s]kip  [u]ndo  [r]etrain  [q]uit"
_MOST_CHARACTERS = 600  # of a cell
_PIECES = re.compile(r"\w+|\W")

Pair = dict[str, Any]
"""A line of `Suggestions.to_dicts`, with its fields."""


@dataclass
class _Review:
    """Each verdict is stored as it is given, so nothing is lost however the review ends."""

    collection: "simsearch.Collection"
    queries: Path | None
    waiting: list[Pair] = field(default_factory=list)
    answered: list[tuple[Pair, str]] = field(default_factory=list)
    """With the key that was pressed."""
    learned: bool = True
    """Whether the model has been retrained since the last verdict."""

    def count(self, keys: str) -> int:
        return sum(key in keys for _, key in self.answered)

    def next_pair(self) -> Pair | None:
        if not self.waiting:
            skipped = {frozenset(_ids(pair)) for pair, key in self.answered if key == "s"}
            found = self.collection.suggest(_ROUND + len(skipped), queries=self.queries).to_dicts(fields=True)
            self.waiting = [pair for pair in found if frozenset(_ids(pair)) not in skipped]
        return self.waiting[0] if self.waiting else None

    def answer(self, key: str) -> None:
        if key != "s":
            self.collection.feedback([(*_ids(self.waiting[0]), key == "y")], queries=self.queries)
            self.learned = False
        self.answered.append((self.waiting.pop(0), key))

    def undo(self) -> str:
        if not self.answered:
            return "There is nothing to undo."
        pair, key = self.answered[-1]
        if key != "s":
            self.collection.withdraw([_ids(pair)], queries=self.queries)
            self.learned = False
        self.waiting.insert(0, self.answered.pop()[0])
        return "Undone."

    def retrain(self) -> str:
        switched = self.collection.retrain()["switched"]
        self.waiting = []
        self.learned = True
        if switched:
            return "The model has learned from your verdicts."
        return "The model stays as it was, since a new one did no better. Your verdicts are stored."


def _ids(pair: Pair) -> tuple[str, str]:
    return pair["id_a"], pair["id_b"]


def review(
    folder: Folder,
    queries: Queries = None,
    n: Annotated[int | None, Option("-n", metavar="N", min=1, help="Stop after this many verdicts.")] = None,
    as_json: Json = False,
) -> None:
    """Judge the most doubtful pairs, one key each. Every verdict is stored at once, so stop whenever you like."""
    from rich.console import Console

    console = Console(stderr=as_json, highlight=False, markup=False, emoji=False)
    sitting = _Review(simsearch.Collection.open(folder), queries)
    try:
        _ask(sitting, console, n)
    except (KeyboardInterrupt, EOFError):
        console.print()
    with after_storing():
        if as_json:
            emit({"same": sitting.count("y"), "different": sitting.count("n"), "skipped": sitting.count("s")})
            return
        say(f"Stored: {sitting.count('y')} the same, {sitting.count('n')} different.")
        if not sitting.learned:
            say("They are respected from now on, and `simsearch retrain` learns from them.")


def _ask(sitting: _Review, console: "Console", most: int | None) -> None:
    keys = _keys()
    while most is None or sitting.count("yn") < most:
        pair = sitting.next_pair()
        if pair is None:
            console.print("There is no pair left to ask about.")
            return
        _show(pair, len(sitting.answered) + 1, console)
        console.print(f"The same?  {_KEYS} ", end="")
        key = next((key for key in keys if key in set("ynsurq")), "q")
        console.print(key)
        if key == "q":
            return
        if key == "u":
            console.print(sitting.undo())
        elif key == "r":
            console.print(sitting.retrain())
        else:
            sitting.answer(key)
            if key != "s" and sitting.count("yn") % _ROUND == 0:
                console.print("That was a round. Press r to learn from it, and the next questions will be better.")


def _keys() -> Iterator[str]:
    """From a terminal each key as it is pressed, and from a pipe the first letter of each line."""
    if not sys.stdin.isatty():
        yield from (line.strip()[:1].lower() for line in sys.stdin)
        return
    while True:
        yield typer.getchar().strip().lower()


def _show(pair: Pair, number: int, console: "Console") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table("", box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column(Text(inert(pair["id_a"])), overflow="fold")
    table.add_column("")
    table.add_column(Text(inert(pair["id_b"])), overflow="fold")
    for name, value in pair["fields_a"].items():
        left = stored_cell(value)
        right = stored_cell(pair["fields_b"].get(name))
        sign = ""
        if left and right:
            sign = "=" if left == right else "≠"
        marked = _marked(left[:_MOST_CHARACTERS], right[:_MOST_CHARACTERS], brackets=console.color_system is None)
        table.add_row(Text(inert(name), style="dim"), marked[0], sign, marked[1])
    console.print(f"\nPair {number}. The model says {percent(pair['probability'])}.")
    console.print(table)


def _marked(left: str, right: str, brackets: bool) -> list["Text"]:
    """Two cells with the words in which they differ coloured or, where there is no colour, in brackets."""
    from rich.text import Text

    if not left or not right:
        return [Text(left), Text(right)]
    sides = [_PIECES.findall(left), _PIECES.findall(right)]
    folded = [[piece.casefold() for piece in side] for side in sides]
    texts = [Text(), Text()]
    for change, *bounds in difflib.SequenceMatcher(None, folded[0], folded[1], autojunk=False).get_opcodes():
        for text, pieces, (start, stop) in zip(texts, sides, (bounds[:2], bounds[2:]), strict=True):
            part = "".join(pieces[start:stop])
            if change == "equal" or not part.strip():
                text.append(part)
            else:
                text.append(f"[{part}]" if brackets else part, style="bold underline red")
    return texts
