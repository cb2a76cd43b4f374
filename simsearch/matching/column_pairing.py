"""Which of another table's columns are the items' features under other names."""

import dataclasses
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, listed, option, unknown, warn
from simsearch.matching.cell_grams import cleaned
from simsearch.matching.comparers import texts_of
from simsearch.storage.state import State
from simsearch.tables.queries import is_table
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.sources import open_sheet
from simsearch.tables.values.cells import shown, text_of

_SAMPLED_CELLS = 1000
_MOST_COLUMNS = 50  # each is compared with each
_LEAST_AFFINITY = 0.25
_LEAST_SHARE_OF_OWN = 0.5  # of the affinity between two halves of the items' column

_Spelling = tuple[Counter[str], Counter[str]]


def with_paired_columns(state: State, rows: Any, given: Mapping[str, str] | None = None) -> Any:
    """The rows, with the items' names for the columns that `given` names, or whose cells show what they are."""
    if not is_table(rows) and not given:
        return rows
    schema = state.ranker.schema
    sheet = open_sheet([rows] if isinstance(rows, Mapping) else rows, schema=schema)
    names = {sheet.find(theirs): _feature(ours, schema.features) for theirs, ours in (given or {}).items()}
    if repeated := [ours for ours, count in Counter(names.values()).items() if count > 1]:
        raise SimsearchError(f"{option('--map')} gives {shown(repeated[0])} for two columns. Keep one of them.")

    roles = filter(None, [*schema.types, schema.id_column, schema.label_column, "id"])
    known = match(roles, [name for name in sheet.columns if name not in names])
    lacking = [name for name in schema.features if name not in known and name not in names.values()]
    lacking = [name for name in lacking if schema.types[name] in ("text", "category", "tokens", "number", "date")]
    spare = [name for name in sheet.columns if name not in names and name not in known.values()]
    if lacking and spare and sheet.form == "table" and (sheet.path or sheet.rows > 1):
        names |= _by_contents(state, sheet, spare[:_MOST_COLUMNS], lacking[:_MOST_COLUMNS])
    if not names:
        return sheet if isinstance(rows, os.PathLike) else rows  # a file is read only once

    displaced = {known.get(ours) for ours in names.values()}

    def renamed(by_column: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(name, name): value for name, value in by_column.items() if name not in displaced}

    return dataclasses.replace(sheet, columns=renamed(sheet.columns), absent=renamed(sheet.absent), matrix=None)


def _feature(name: str, features: Sequence[str]) -> str:
    found = match([str(name)], features)
    if not found:
        raise unknown("feature column named", name, map(printable, features))
    return found[str(name)]


def _by_contents(state: State, sheet: Sheet, theirs: list[str], ours: list[str]) -> dict[str, str]:
    """Pairs the columns that are more like each other than like any other, and much as a column is like itself."""
    table = state.table(state.sample(_SAMPLED_CELLS))
    cells = [texts_of(table, name) for name in ours]
    own = np.array([_affinity(_spelling(texts[::2]), _spelling(texts[1::2])) for texts in cells])
    spellings = list(map(_spelling, cells))
    others = (_spelling(_texts(sheet, name)) for name in theirs)
    affinities = np.array([[_affinity(other, spelling) for spelling in spellings] for other in others])
    affinities[affinities < np.maximum(_LEAST_AFFINITY, _LEAST_SHARE_OF_OWN * own)] = 0
    names = {}
    while affinities.any():
        row, column = divmod(int(affinities.argmax()), len(ours))
        names[theirs[row]] = ours[column]
        affinities[row] = affinities[:, column] = 0
    if names:
        assumed = listed(f"{printable(name)} as {printable(feature)}" for name, feature in names.items())
        warn(f"Going by their cells, these columns are compared: {assumed}. {option('--map')} pairs them otherwise.")
    return names


def _texts(sheet: Sheet, name: str) -> list[str | None]:
    values, codes = sheet.columns[name].coded
    spread = (values[code] for code in codes[:: 1 + sheet.rows // _SAMPLED_CELLS])
    return [" ".join(map(str, value)) if isinstance(value, list) else text_of(value) for value in spread]


def _spelling(cells: Sequence[str | None]) -> _Spelling:
    """(how often each 3-gram comes, how often each shape of cell does)."""
    texts = [f" {text[:200]} " for text in cleaned(cells) if text]
    trigrams = Counter(text[start : start + 3] for text in texts for start in range(len(text) - 2))
    return trigrams, Counter(map(_shape, texts))


def _shape(text: str) -> str:
    """Any 3-gram of digits is in every column of numbers, so these are told apart by their length."""
    if re.search(r"[^\W\d]", text):
        return "words"
    return f"{len(re.split('·', text)[0].strip())} digits"


def _affinity(one: _Spelling, other: _Spelling) -> float:
    """From 0 to 1: the product of the Bhattacharyya coefficients."""

    def coefficient(left: Counter[str], right: Counter[str]) -> float:
        shared = sum(math.sqrt(count * right[key]) for key, count in left.items())
        return shared / math.sqrt(max(left.total() * right.total(), 1))

    return math.prod(map(coefficient, one, other))
