"""Commands that gather feedback, and learn from it."""

import difflib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import (
    after_storing,
    inert,
    percent,
    print_result,
    report,
    row_in_a_line,
    say,
    show_table,
    stored_cell,
)
from simsearch.cli.start import show_collection

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_ROUND = 10
_KEYS = "[y]es  [n]o  [s]kip  [u]ndo  [r]etrain  [q]uit"
_MOST_CHARACTERS = 600  # of a cell
_PIECES = re.compile(r"\w+|\W")

Pair = dict[str, Any]
"""A line of `Suggestions.to_dicts`, with its fields."""
Pairs = Annotated[Path | None, Argument(metavar="[PAIRS]", help="A file of id_a, id_b and label (1 or 0) or grade.")]
Withdrawn = Annotated[
    Path, Argument(metavar="PAIRS", help="A file of id_a and id_b, such as rows of `judgements --csv`.")
]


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
    folder: options.Folder,
    queries: options.Queries = None,
    n: Annotated[int | None, Option("-n", metavar="N", min=1, help="Stop after this many verdicts.")] = None,
    as_json: options.Json = False,
) -> None:
    """Judge the pairs that teach most, one key each. Every verdict is stored at once, so stop whenever you like."""
    from rich.console import Console

    console = Console(stderr=as_json, highlight=False, markup=False, emoji=False)
    state = _Review(simsearch.Collection.open(folder), queries)
    try:
        _ask(state, console, n)
    except (KeyboardInterrupt, EOFError):
        console.print()
    counts = {"same": state.count("y"), "different": state.count("n"), "skipped": state.count("s")}
    summary = f"Stored: {counts['same']} the same, {counts['different']} different."
    if not state.learned:
        summary += "\nThey are respected from now on, and `simsearch retrain` learns from them."
    report(summary, counts, as_json)


def _ask(state: _Review, console: "Console", most: int | None) -> None:
    keys = _keys()
    while most is None or state.count("yn") < most:
        pair = state.next_pair()
        if pair is None:
            console.print("There is no pair left to ask about.")
            return
        _show_pair(pair, len(state.answered) + 1, console)
        console.print(f"The same?  {_KEYS} ", end="")
        key = next((key for key in keys if key in set("ynsurq")), "q")
        console.print(key)
        if key == "q":
            return
        if key == "u":
            console.print(state.undo())
        elif key == "r":
            console.print(state.retrain())
        else:
            state.answer(key)
            if key != "s" and state.count("yn") % _ROUND == 0:
                console.print("That was a round. Press r to learn from it, and the next questions will be better.")


def _keys() -> Iterator[str]:
    """From a terminal each key as it is pressed, and from a pipe the first letter of each line."""
    if not sys.stdin.isatty():
        yield from (line.strip()[:1].lower() for line in sys.stdin)
        return
    while True:
        yield typer.getchar().strip().lower()


def _show_pair(pair: Pair, number: int, console: "Console") -> None:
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


def suggest(
    folder: options.Folder,
    n: Annotated[int, Option("-n", metavar="N", help="How many pairs.")] = 10,
    queries: options.Queries = None,
    fields: Annotated[bool, Option("--fields", help="With --json or --csv, print the rows' cells too.")] = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """List the pairs whose verdicts would teach the most."""
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        result = collection.suggest(n, queries=queries)
    if print_result(result, as_json=as_json, as_csv=as_csv, fields=fields):
        return
    if not len(result):
        say("There is no pair left to ask about.")
        return
    rows = []
    for pair in result.to_dicts(fields=True):
        rows.append((pair["id_a"], pair["id_b"], percent(pair["probability"]), f"a: {row_in_a_line(pair['fields_a'])}"))
        rows.append(("", "", "", f"b: {row_in_a_line(pair['fields_b'])}"))
    show_table(["id_a", "id_b", "probability", "rows"], rows, cut=True)
    say("\n`simsearch review` asks you about them, and `simsearch feedback` takes a file of verdicts.")


@options.reads("pairs", "events")
def feedback(
    folder: options.Folder,
    pairs: Pairs = None,
    queries: options.Queries = None,
    events: options.Events = None,
    by: options.By = None,
    as_json: options.Json = False,
) -> None:
    """Store similar and different pairs, or events, for the next retrain."""
    count: Any = simsearch.Collection.open(folder).feedback(pairs, queries=queries, events=events, by=by)
    facts = {"pairs": count} if events is None else {"events": int(count), "skipped": count.skipped}
    what = "pairs" if events is None else "new events"
    report(f"Stored {count:,} {what}. `simsearch retrain` learns from them.", facts, as_json)


def judgements(folder: options.Folder, as_json: options.Json = False, as_csv: options.Csv = False) -> None:
    """List the stored feedback: each pair once, with its latest verdict."""
    found = simsearch.Collection.open(folder).judgements()
    if print_result(found, as_json=as_json, as_csv=as_csv):
        return
    lines = found.to_dicts()
    if not lines:
        say("There is no feedback yet. `simsearch feedback` stores some.")
        return
    for line in lines:
        line["verdict"] = "similar" if line["label"] > 0 else "different"
        if "fields" in line:
            line["query"] = stored_cell([value for value in line["fields"].values() if value is not None])
    headers = [name for name in ("id_a", "id_b", "verdict", "grade", "query") if any(name in line for line in lines)]
    show_table(headers, [[line.get(name) for name in headers] for line in lines], cut=True)


def withdraw(
    folder: options.Folder, pairs: Withdrawn, queries: options.Queries = None, as_json: options.Json = False
) -> None:
    """Take back stored feedback, all or none."""
    count = simsearch.Collection.open(folder).withdraw(pairs, queries=queries)
    sentence = f"Withdrew {count:,} pairs. The model forgets them at the next `simsearch retrain`."
    report(sentence, {"withdrawn": count}, as_json)


def retrain(
    folder: options.Folder,
    force: Annotated[bool, Option("--force", help="Switch even if the new model is worse.")] = False,
    as_json: options.Json = False,
) -> None:
    """Learn again from labels and feedback; switch if no worse."""
    facts = simsearch.Collection.open(folder).retrain(force=force)
    with after_storing():
        if not as_json:
            say(f"{facts['reason']}\n{_outcome(facts)}\n")
        show_collection(facts, as_json)


def _outcome(facts: dict[str, Any]) -> str:
    if facts["switched"]:
        return f"Switched to model {facts['model']}; `rollback` goes back."
    if facts["can_force"]:
        return f"Kept model {facts['model']}; --force switches."
    return f"Kept model {facts['model']}."


def rollback(folder: options.Folder, as_json: options.Json = False) -> None:
    """Go back to the previous model, keeping every item."""
    facts = simsearch.Collection.open(folder).rollback()
    with after_storing():
        if not as_json:
            say(f"Model {facts['model']} is live again; another rollback returns to model {facts['previous_model']}.\n")
        show_collection(facts, as_json)
