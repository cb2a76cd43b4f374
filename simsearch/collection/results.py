"""What all of a collection's answers have in common."""

import html
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array

if TYPE_CHECKING:
    import pandas

_NOTEBOOK_ROWS = 50
_NOTEBOOK_CHARACTERS = 200


def json_keys(**attributes: str) -> Mapping[str, str]:
    """Each key of a result's dicts, in order, with the attribute that holds its column. None leaves the key out."""
    return attributes


class Result:
    """What every answer offers beside its own arrays: dicts, flat rows, a pandas frame, and a table in a notebook."""

    _keys: ClassVar[Mapping[str, str]] = {}
    """Each subclass declares its columns here, with `json_keys`."""
    _first_rank = 1

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self._keys.values()))))

    @property
    def _columns(self) -> tuple[str, ...]:
        """The header of a result with no rows."""
        return tuple(self._values())

    def _values(self) -> dict[str, Any]:
        values = {key: getattr(self, attribute) for key, attribute in self._keys.items()}
        return {key: column for key, column in values.items() if column is not None}

    def to_dicts(self) -> list[dict[str, Any]]:
        """The lines that the command prints with --json."""
        return dicts_of(self._values())

    def rows(self, **options: bool) -> list[dict[str, Any]]:
        """The rows that the command prints with --csv: one for each hit, and each stored field in its own column."""
        rows = []
        for line in self.to_dicts(**options):
            hits = line.pop("hits", None)
            if hits is None:
                rows.append(flat_row(line))
            else:
                rows += [flat_row(line | {"rank": rank} | hit) for rank, hit in enumerate(hits, self._first_rank)]
        return rows

    def to_pandas(self, **options: bool) -> "pandas.DataFrame":
        """`rows` as a frame."""
        try:
            import pandas
        except ImportError:
            raise SimsearchError("This needs pandas. Run: pip install pandas") from None
        rows = self.rows(**options)
        return pandas.DataFrame(rows, columns=columns_of(self, rows))

    def _repr_html_(self) -> str:
        rows = self.rows()
        shown = rows[:_NOTEBOOK_ROWS]
        headers = columns_of(self, shown)
        lines = [_html_row("th", headers)]
        lines += [_html_row("td", [row.get(name) for name in headers]) for row in shown]
        return f"<table>{''.join(lines)}</table><p>{len(shown):,} of {len(rows):,} rows</p>"


def dicts_of(columns: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """A dict for each row of some columns of equal length, with values that JSON can hold."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(_as_json, columns.values()), strict=True)]


def _as_json(column: Iterable[Any]) -> Iterable[Any]:
    if not isinstance(column, np.ndarray):
        return column
    if column.dtype == object:  # lists of tags, or rows of differing lengths
        return [
            np.asarray(value, object).tolist() if isinstance(value, np.ndarray | tuple) else value for value in column
        ]
    if column.dtype.kind == "f" and column.ndim == 1:
        return with_none_for_nan(column)
    return list(column.tolist())


def with_none_for_nan(values: Array) -> list[float | None]:
    """JSON has no NaN."""
    return [None if math.isnan(value) else value for value in values.tolist()]


def columns_of(result: Result, rows: list[dict[str, Any]]) -> list[str]:
    """The names in some of a result's rows."""
    return list(dict.fromkeys(name for row in rows for name in row) or result._columns)


def csv_lines(result: Result, escape: Callable[[str], str] = str, **options: bool) -> Iterator[str]:
    """What --csv prints. `options` go to the result's `rows`."""
    from simsearch.tables.formats.printed import printed_lines
    from simsearch.tables.values.respelling import printed

    def text(value: object) -> str:
        return escape(printed(value))

    rows = result.rows(**options)
    if headers := columns_of(result, rows):
        # A row leaves out fields.id where that is just its id.
        cells = ([text(row.get(name, row.get(name.removeprefix("fields.")))) for name in headers] for row in rows)
        yield from printed_lines(list(map(text, headers)), cells)


def flat_row(line: dict[str, Any]) -> dict[str, Any]:
    """Stored fields become columns. One whose name is taken by another value is called fields.NAME."""
    row = {name: value for name, value in line.items() if name != "fields"}
    for name, value in line.get("fields", {}).items():
        if name in ("id", "label") and name in row and row[name] == value:
            continue
        row[f"fields.{name}" if name in line else name] = value
    return row


def _html_row(tag: str, values: list[Any]) -> str:
    cells = "".join(f"<{tag}>{html.escape(_brief(value))}</{tag}>" for value in values)
    return f"<tr>{cells}</tr>"


def _brief(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.6g}"
    return str(value)[:_NOTEBOOK_CHARACTERS]
