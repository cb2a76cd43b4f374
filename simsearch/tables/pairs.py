"""Pairs by id, marked similar or different or graded by relevance, and how they are read."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from simsearch.errors import SimsearchError, listed
from simsearch.numeric.arrays import Array
from simsearch.progress import note
from simsearch.tables.formats.memory import is_vector
from simsearch.tables.schema.conversion import read_floats
from simsearch.tables.schema.inference import infer
from simsearch.tables.schema.roles import id_texts
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import Table
from simsearch.tables.values.cells import CellError, RawColumn, shown, text_of
from simsearch.tables.values.numerals import parse_number
from simsearch.tables.values.respelling import respellings

_POSITIONAL = ("id_a", "id_b", "label")
_LAYOUTS = (
    {"id_a": "id_a", "id_b": "id_b", "label": "label", "grade": "grade"},
    {"query-id": "id_a", "corpus-id": "id_b", "score": "grade"},  # BEIR
    {"query_id": "id_a", "corpus_id": "id_b", "score": "grade"},
    {"query_id": "id_a", "doc_id": "id_b", "relevance": "grade", "iteration": "unused"},  # ir_datasets
)
"""Each way to name the columns: from a column's name to its role."""

_VERDICTS = {1: True, -1: False, 0: False, "true": True, "false": False, "yes": True, "no": False}


@dataclass(frozen=True, eq=False)
class IdPairs:
    """Pairs as users give them and as feedback is stored, since only ids last. `numeric.pairs` has them by position."""

    first: Array
    """Each id_a. It is empty for a query row that has no id."""
    second: Array
    similar: Array
    grades: Array | None = None
    """How relevant each is, where the user said. Above 0 is similar."""
    queries: Table | None = None
    """The cells of the first sides, where those are not items."""
    query_rows: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """Each pair's row of `queries`."""

    def __len__(self) -> int:
        return len(self.second)

    @property
    def values(self) -> Array:
        return self.similar if self.grades is None else self.grades

    def take(self, chosen: Array) -> "IdPairs":
        grades = None if self.grades is None else self.grades[chosen]
        taken = IdPairs(self.first[chosen], self.second[chosen], self.similar[chosen], grades)
        return taken if self.queries is None else taken.with_queries(self.queries, self.query_rows[chosen])

    def with_queries(self, table: Table, rows: Array) -> Self:
        """Only the rows that pairs name are kept."""
        named, query_rows = np.unique(rows, return_inverse=True)
        return replace(self, queries=table.take(named), query_rows=query_rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class PairList(IdPairs):
    """Pairs that were just read."""

    labelled: bool
    """If not, all are taken as similar."""
    place: Callable[[int], str]
    """Where a pair stands in its source, for messages."""


def read_pairs(data: Any, *, verdicts: bool = True) -> PairList:
    """From a table of id_a, id_b and perhaps label or grade, from qrels, or from tuples.

    Without `verdicts` only the ids are read, whatever else the table holds.
    """
    sheet = _open(data)
    if not sheet.rows:
        raise SimsearchError(f"There are no pairs in {sheet.name}. Give at least one.")
    columns = _find_columns(sheet)
    first = id_texts(sheet, columns["id_a"])
    second = id_texts(sheet, columns["id_b"])
    similar = np.ones(sheet.rows, bool)
    if not verdicts:
        return PairList(first, second, similar, labelled=False, place=sheet.place)
    labelled = "label" in columns or "grade" in columns
    others = [name for name in sheet.columns if name not in columns.values()]
    _question_other_columns(sheet, others, labelled)

    grades = None
    if "grade" in columns:
        grades = _grades(sheet, columns["grade"])
        similar = grades > 0
    if "label" in columns:
        marks = _verdicts(sheet, columns["label"])
        if grades is not None and (marks != similar).any():
            raise SimsearchError(
                f"{sheet.place(int((marks != similar).argmax()))}: the label and the grade disagree, "
                "since a grade above 0 is similar. Keep only one of the two columns."
            )
        similar = marks
    return PairList(first, second, similar, grades, labelled=labelled, place=sheet.place)


def respell_ids(ids: Array, find: Callable[[Array], Array]) -> Array:
    """The ids, with an unknown "1.0" as "1" where that one is known. `find` gives -1 if not."""
    unknown = np.flatnonzero(find(ids) < 0)
    if not len(unknown):
        return ids
    others = np.array([next(iter(respellings(text)), text) for text in ids[unknown].tolist()])
    known = find(others) >= 0
    respelt = ids.astype(np.result_type(ids, others))
    respelt[unknown[known]] = others[known]
    return respelt


def _open(data: Any) -> Sheet:
    if isinstance(data, str | os.PathLike):
        from simsearch.tables.formats.qrels import read_pairs_file

        sheet = read_pairs_file(data)
    else:
        if isinstance(data, np.ndarray):
            data = data.tolist()
        elif isinstance(data, zip):
            data = list(data)
        if isinstance(data, list | tuple) and data and is_vector(data[0]):
            return _from_tuples(data)
        sheet = open_sheet(data)
    if sheet.form == "array" and len(sheet.columns) in (2, 3):
        return replace(sheet, columns=dict(zip(_POSITIONAL, sheet.columns.values(), strict=False)))
    return sheet


def _from_tuples(rows: Any) -> Sheet:
    """Not through an array, which would round long ids."""
    for number, row in enumerate(rows):
        if not is_vector(row) or len(row) not in (2, 3) or len(row) != len(rows[0]):
            raise SimsearchError(
                f"Pair {number} is {shown(row)}. Give every pair as (a, b), or every pair as (a, b, label)."
            )
    columns = map(RawColumn, zip(*rows, strict=True))
    return Sheet(dict(zip(_POSITIONAL, columns, strict=False)), len(rows))


def _find_columns(sheet: Sheet) -> dict[str, str]:
    """The sheet's column for each role."""
    for layout in _LAYOUTS:
        found = {layout[name]: column for name, column in match(layout, sheet.columns).items()}
        if "id_a" in found and "id_b" in found:
            return found
    raise SimsearchError(
        f"Pairs need the columns id_a and id_b, and may have label or grade, but {sheet.name} has: "
        f"{listed(map(printable, sheet.columns))}. Rename them."
    )


def _grades(sheet: Sheet, name: str) -> Array:
    grades = read_floats(sheet, name)
    if np.isnan(grades).any():
        raise SimsearchError(
            f"{sheet.place(int(np.isnan(grades).argmax()))}, column {shown(name)}: the grade is empty. "
            "Give a number, with 0 for a pair that is different, or remove the pair."
        )
    return grades


def _verdicts(sheet: Sheet, name: str) -> Array:
    with sheet.reading(name) as cells:
        values, codes = cells.coded
        texts = [text_of(value).strip().lower() for value in values]
        known = {text: _VERDICTS.get(text, _VERDICTS.get(parse_number(text))) for text in set(texts)}
        for position, text in enumerate(texts):
            if not text:
                problem = "the label is empty. Write 1 for similar or 0 for different, or remove the pair."
                raise CellError(cells.first_row(position), problem)
            if known[text] is None:
                raise cells.fault(
                    position,
                    "is not a verdict. Write 1, true or yes for similar, and -1, 0, false or no for "
                    "dissimilar. For degrees of relevance, name the column grade.",
                )
        return np.array([known[text] for text in texts], bool)[codes]


def _question_other_columns(sheet: Sheet, others: list[str], labelled: bool) -> None:
    """Taking every pair as similar would be wrong if the verdicts are there under another name."""
    others = [name for name in others if not name.startswith("Unnamed")]  # a data frame's index
    for name in others:
        if not labelled and _could_be_verdicts(sheet, name):
            raise SimsearchError(
                f"There is no column 'label' in {sheet.name}, but {shown(name)} looks like it. "
                "Rename it to label or grade, or remove it if every pair is similar."
            )
    if others := [name for name in others if name != "probability"]:  # what `suggest` wrote, since judged
        note(f"Pairs have no use for these columns of {sheet.name}: {listed(map(shown, others))}.")


def _could_be_verdicts(sheet: Sheet, name: str) -> bool:
    """Verdicts, or numbers or a few words that differ from pair to pair."""
    try:
        return not _verdicts(sheet, name).all()
    except SimsearchError:
        with sheet.reading(name) as cells:
            differ = len(set(map(text_of, cells.coded[0]))) > 1
            return differ and infer(cells, name, quiet=True) in ("number", "category")
