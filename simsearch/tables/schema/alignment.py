"""Finds a schema's columns in later data, by name or by position."""

import dataclasses
import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from simsearch.errors import SimsearchError, listed, unknown, warn
from simsearch.progress import note
from simsearch.tables.formats.memory import is_vector
from simsearch.tables.schema.ambiguity import Precedents
from simsearch.tables.schema.conversion import Converter
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.table import Schema, Table
from simsearch.tables.values.cells import ArrayCells, RawColumn, shown

VECTOR = "vector"
"""The column that the numbers of a row become when they are read as one vector."""

_NEVER_NUMBERS = ("id", "label", "unnamed: 0")
_MISSPELT = 0.75  # difflib's ratio: "titel" and "title" have 0.8, and "size" and "price" 0.44
_MAX_TYPO_LETTERS = 2
_MAX_NAMES_COMPARED = 200  # each unknown name is compared with each one that is left out


@dataclass(frozen=True)
class Alignment:
    """Where a sheet holds a schema's columns."""

    sheet: Sheet
    schema: Schema
    columns: dict[str, RawColumn]
    """By the schema's names, the columns that the sheet has."""
    sources: dict[str, str]
    """The sheet's names for those that were found by name."""
    unknown: list[str]
    """The sheet's other columns."""

    @property
    def lacking(self) -> list[str]:
        """The features that were left out. A bare string has no place for any but the texts."""
        if not self.sheet.rows or self.sheet.form == "texts":
            return []
        return [name for name in self.schema.features if name not in self.columns]

    def require_features(self) -> None:
        _require(self.sheet, self.lacking)

    def allow_left_out(self) -> None:
        """Let a search leave features out, unless it has none, or has a name that could be a typo for one."""
        lacking = self.lacking
        if not lacking:
            return
        if self.unknown and self.sheet.path is None and self.sheet.rows == 1:  # typed by hand, so every name is meant
            raise unknown("column named", self.unknown[0], map(printable, self.schema.types))
        self.refuse_misspelt(lacking)
        if len(lacking) == len(self.schema.features):
            self.require_features()
        message = f"Comparing on the columns given. Left out: {listed(map(printable, lacking))}."
        if self.unknown:
            warn(f"{message} Not used: {listed(map(printable, self.unknown))}. Rename any that mean the same.")
        else:
            note(message)

    def refuse_misspelt(self, names: Iterable[str]) -> None:
        """Raise if an unknown column is named nearly as one of these is, in a row that lacks that one."""
        if not self.unknown:
            return
        absent = self.sheet.absent
        left_out = [name for name in names if name not in self.columns or self.sources.get(name) in absent]
        folded = {name.casefold(): name for name in left_out[:_MAX_NAMES_COMPARED]}
        for given in self.unknown[:_MAX_NAMES_COMPARED]:
            for close in difflib.get_close_matches(given.casefold()[:100], folded, cutoff=_MISSPELT):
                if _could_be_typo(given, close) and self._replaces(given, folded[close]):
                    raise SimsearchError(
                        f"There is no column named {shown(given)}. Did you mean {shown(folded[close])}? "
                        "If not, give both columns."
                    )

    def _replaces(self, given: str, meant: str) -> bool:
        """Whether some row has the one column and lacks the other."""
        absent = self.sheet.absent
        if meant not in self.columns or given not in absent:
            return True
        return bool((absent[self.sources[meant]] & ~absent[given]).any())

    def features(self) -> Table:
        schema = self.schema
        types = {name: schema.types[name] for name in schema.features}
        return self._converter(types).table(types, schema.number_features)

    def stored(self, precedents: Precedents | None = None, *, strict: bool = False) -> Table:
        """All the schema's typed columns. Those that are only stored take any value.

        If `strict`, even a whole file may have invalid cells only in the features where the first table had some.
        """
        schema = self.schema
        lenient = set(schema.types) - {*schema.features, schema.time_column}
        converter = self._converter(
            schema.types, storing=True, lenient=lenient, verbatim=set(schema.verbatim), precedents=precedents
        )
        if strict:
            converter.tolerant = set(converter.tolerant).intersection(schema.with_strays)
        return converter.table(schema.types, schema.matrix_columns)

    def _converter(self, names: Collection[str], **options: Any) -> Converter:
        sheet = self.sheet
        columns = {name: self.columns.get(name) or RawColumn([None] * sheet.rows) for name in names}
        is_in_order = list(columns.values())[: len(sheet.columns)] == list(sheet.columns.values())
        aligned = dataclasses.replace(sheet, columns=columns, matrix=sheet.matrix if is_in_order else None)
        schema = self.schema
        is_whole_table = sheet.path is not None or sheet.pandas_index is not None  # and not typed by hand
        return Converter(
            aligned,
            dict(schema.spellings),
            dict(schema.widths),
            settled=True,
            tolerant=names if is_whole_table else (),
            all_list_forms=schema.all_list_forms,
            **options,
        )


def _could_be_typo(given: str, meant: str) -> bool:
    """Names such as title_de and price2 are new ones, however near to title and price."""
    has_same_digits = re.findall(r"\d", given) == re.findall(r"\d", meant)
    return has_same_digits and abs(len(given) - len(meant)) <= _MAX_TYPO_LETTERS


def align(sheet: Sheet, schema: Schema, taken: Collection[str] = (), partial: bool = False) -> Alignment:
    """`taken` are the sheet's columns for ids, labels and the like. With `partial`, a vector may be left out whole."""
    unassigned = [name for name in sheet.columns if name not in taken]
    if sheet.form == "texts":
        return Alignment(sheet, schema, dict.fromkeys(text_features(schema), sheet.columns["text"]), {}, [])
    if sheet.form == "array" and sheet.rows:
        roles = [name for name in taken if name in schema.types and name not in schema.positional]
        columns = _by_position(sheet, schema, unassigned) | {name: sheet.columns[name] for name in roles}
        return Alignment(sheet, schema, columns, {}, [])
    sources = match([*schema.types, *schema.added], sheet.columns)
    sources = {name: source for name, source in sources.items() if source not in taken or name in schema.types}
    columns = {name: sheet.columns[source] for name, source in sources.items()}
    used = set(sources.values())
    parts = schema.spellings.get(VECTOR)
    if not sheet.rows:
        used.update(unassigned)
    elif isinstance(parts, tuple) and VECTOR not in sources:  # the vector was gathered from columns of these names
        found = match(parts, dict.fromkeys(unassigned))
        if found or not partial:
            _require(sheet, [name for name in parts if name not in found])
            columns[VECTOR] = gather(sheet, [found[name] for name in parts])
            used.update(found.values())
    elif numbers := _renamed_array(sheet, schema, unassigned, sources, partial):
        columns |= _by_position(sheet, schema, numbers)
        used.update(numbers)
    return Alignment(sheet, schema, columns, sources, [name for name in unassigned if name not in used])


def _renamed_array(
    sheet: Sheet, schema: Schema, unassigned: list[str], sources: Mapping[str, str], partial: bool
) -> list[str]:
    """The sheet's number columns, if the schema came from an array and they are to be matched by position."""
    names = schema.positional
    if names != (VECTOR,) and not all(name.isdecimal() for name in names):
        return []
    others = {source for name, source in sources.items() if name not in names}
    numbers = [name for name in unassigned if name not in others and name.lower() not in _NEVER_NUMBERS]
    found = len(sources) - len(others)
    is_numbered = all(name.isdecimal() for name in numbers)
    if found and (len(numbers) == found or not is_numbered):
        return []
    if partial and not is_numbered and len(numbers) != schema.widths.get(VECTOR, len(schema.features)):
        return []
    try:
        for name in numbers:
            Converter(sheet, tolerant=[name]).column(name, "number")
    except SimsearchError:
        return []
    return numbers


def _by_position(sheet: Sheet, schema: Schema, sources: list[str]) -> dict[str, RawColumn]:
    """The sources are the features in order, or all the stored columns."""
    features = schema.features
    if sources and sheet.columns[sources[0]].kind == "sparse":
        return _sparse_columns(sheet.columns[sources[0]], schema, sheet.name)
    names = schema.positional if len(sources) == len(schema.positional) else features
    holds_objects = sheet.form == "array" and sheet.matrix is None  # which can be cells of any type
    fits_as_it_is = holds_objects and len(sources) == len(names) and not schema.widths
    has_stored_columns = len(names) > len(features) and len(schema.number_features) == len(features)
    if not fits_as_it_is and not has_stored_columns and check_positional(schema, len(sources), sheet.name):
        return {features[0]: gather(sheet, sources)}
    return {name: sheet.columns[source] for name, source in zip(names, sources, strict=True)}


def _sparse_columns(cells: RawColumn, schema: Schema, where: str) -> dict[str, RawColumn]:
    """A sparse matrix as the features. If those are dense, so is it."""
    features = schema.features
    as_vector = check_positional(schema, cells.values.shape[-1], where)
    if schema.types[features[0]] == "sparse":
        return {features[0]: cells}
    matrix = cells.values.toarray()
    if as_vector:
        return {features[0]: ArrayCells(matrix)}
    return dict(zip(features, map(ArrayCells, matrix.T), strict=True))


def _require(sheet: Sheet, lacking: list[str]) -> None:
    if lacking:
        raise SimsearchError(
            f"There is no column {listed(map(shown, lacking))} in {sheet.name}, which has: "
            f"{listed(map(printable, sheet.columns)) or '(none)'}. Add every feature column; its cells may be empty."
        )


def gather(sheet: Sheet, names: list[str]) -> RawColumn:
    """Number columns as one vector column."""
    return ArrayCells(Converter(sheet).table(dict.fromkeys(names, "number"), tuple(names)).numbers)


def check_positional(schema: Schema, width: int, where: str) -> bool:
    """Check that rows of `width` numbers can be the features. Returns whether they are one vector column."""
    features = schema.features
    as_vector = len(features) == 1 and features[0] in schema.widths
    if not as_vector and len(schema.number_features) < len(features):
        raise SimsearchError(
            "Rows of bare numbers do not fit, since not every feature is a number. "
            f"Give dicts or a table with the columns {listed(map(printable, features))}."
        )
    expected = schema.widths[features[0]] if as_vector else len(features)
    if width != expected:
        raise SimsearchError(
            f"There are {width} numbers per row in {where}, but {expected} are expected. "
            "Give the same features, in the same order, as in the data that this was built from."
        )
    return as_vector


def text_features(schema: Schema) -> list[str]:
    """The features that a bare string fills: the texts, or else the only picture, or the only column of words."""
    if texts := schema.features_of("text"):
        return texts
    for candidates in (schema.features_of("picture"), schema.features_of("category", "tokens")):
        if len(candidates) == 1:
            return candidates
    raise SimsearchError(
        "A bare text does not fit, since no feature is a text column. "
        f"Give a row, as a dict or as JSON, with some of the columns {listed(map(printable, schema.features))}."
    )


def as_dicts(rows: Any, schema: Schema) -> Any:
    """A list that holds dicts, or mixes texts and vectors, as dicts that all spell their keys as the schema does."""
    if not isinstance(rows, list | tuple):
        return rows
    if not any(isinstance(row, Mapping) for row in rows) and len(set(map(is_vector, rows))) < 2:
        return rows
    renamings: dict[tuple[Any, ...], dict[str, str]] = {}
    dicts = []
    for number, row in enumerate(rows):
        if isinstance(row, Mapping):
            keys = tuple(row)
            if keys not in renamings:
                found = match([*schema.types, *schema.added], row)
                renamings[keys] = {key: name for name, key in found.items() if key != name}
            names = renamings[keys]
            dicts.append({names.get(key, key): value for key, value in row.items()} if names else row)
        elif isinstance(row, str):
            dicts.append(dict.fromkeys(schema.features) | dict.fromkeys(text_features(schema), row))
        elif is_vector(row):
            cells = [row] if check_positional(schema, len(row), f"row {number}") else row
            dicts.append(dict(zip(schema.features, cells, strict=True)))
        else:
            raise SimsearchError(f"Row {number} is {shown(row)}. Give a dict, a string or a list of numbers.")
    return dicts
