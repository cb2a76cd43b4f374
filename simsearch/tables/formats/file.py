"""A path with the options for reading it."""

import dataclasses
import os
from dataclasses import KW_ONLY, dataclass
from typing import Any

from simsearch.errors import SimsearchError, option


@dataclass(frozen=True)
class File:
    """A path, and how to read it where the file is ambiguous. It is accepted wherever a path of data is."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    header: bool | None = None
    """False if the first row is data."""
    skip: int | None = None
    """The lines above the table."""
    header_rows: int | None = None
    """The rows that the header takes. The first of them names the columns."""
    footer_rows: int | None = None
    """The last rows, which are totals or notes. With 0, every row is an item."""
    delimiter: str | None = None
    sheet: str | None = None
    """A worksheet's name. For a folder, "text" or "pictures". With "text", a .txt file is one document."""
    encoding: str | None = None
    decimal: str | None = None
    """A point or a comma, for numbers such as 1.234 that could be read with either."""

    def __post_init__(self) -> None:
        for name, value in options_of(self).items():
            least = {"skip": 0, "header_rows": 1, "footer_rows": 0}.get(name)
            if least is not None and not (hasattr(value, "__index__") and value >= least):
                raise SimsearchError(f"{flag(name)} cannot be {value!r}: it takes a whole number, at least {least}.")
            if name in ("delimiter", "sheet", "encoding") and not isinstance(value, str):
                raise SimsearchError(f"{flag(name)} cannot be {value!r}: it takes a string.")
        if self.decimal not in (None, ".", ","):
            raise SimsearchError(f"{flag('decimal')} cannot be {self.decimal!r}: it takes a point or a comma.")

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def options_of(data: object) -> dict[str, Any]:
    """Those that were given, if the data is a `File`."""
    if not isinstance(data, File):
        return {}
    return {name: value for name, value in vars(data).items() if name != "path" and value is not None}


def with_options(data: Any, **options: Any) -> Any:
    """The data as a `File`, if any of the options is not None."""
    given = {name: value for name, value in options.items() if value is not None}
    if not given:
        return data
    if isinstance(data, File):
        return dataclasses.replace(data, **given)
    if not isinstance(data, str | os.PathLike):
        raise SimsearchError(f"{flag(min(given))} says how to read a file, but the data is no path. Leave it out.")
    return File(data, **given)


def flag(name: str, value: object = None) -> str:
    """One of `File`'s options, as this user would write it."""
    if name == "header":
        return option("--no-header", True)
    return option(f"--{name.replace('_', '-')}", value)
