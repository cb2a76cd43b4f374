"""The options that say how to read a file, for each command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from simsearch.tables.formats.file import File

_Command = Callable[..., None]


def _file(
    path: Path,
    *,
    no_header: Annotated[bool, Option("--no-header", help="The first row is data, not column names.")] = False,
    skip: Annotated[int | None, Option(metavar="N", help="The lines above the table; by default, detected.")] = None,
    header_rows: Annotated[
        int | None, Option(metavar="N", help="The rows of the header, whose first names the columns.")
    ] = None,
    footer_rows: Annotated[int | None, Option(metavar="N", help="The last rows, which are totals or notes.")] = None,
    delimiter: Annotated[
        str | None, Option(metavar="D", help="One character, tab, space or none; by default, detected.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The worksheet to read. Of a folder: text or pictures.")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as windows-1252; by default, Unicode.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="A point or a comma, where 1.234 is in doubt.")] = None,
) -> "File":
    from simsearch.tables.formats.file import File

    return File(
        path,
        header=False if no_header else None,
        skip=skip,
        header_rows=header_rows,
        footer_rows=footer_rows,
        delimiter=delimiter,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
    )


def reads(argument: str) -> Callable[[_Command], _Command]:
    """Adds the options of `_file` to a command, which then gets that argument as a `File`."""
    _, *options = inspect.signature(_file).parameters.values()

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def with_file(**arguments: Any) -> None:
            given = {option.name: arguments.pop(option.name) for option in options}
            if arguments[argument] is not None:
                arguments[argument] = _file(arguments[argument], **given)
            command(**arguments)

        signature = inspect.signature(command)
        with_file.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *options])  # type: ignore[attr-defined]
        with_file.__annotations__ = _file.__annotations__ | command.__annotations__
        return with_file

    return decorate
