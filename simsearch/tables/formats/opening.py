"""Chooses the reader for a path, by the file's content and its name."""

import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simsearch.errors import SimsearchError, in_shell
from simsearch.protocols import Reader
from simsearch.protocols.decoding import UnclearFileError, WayOut
from simsearch.registry.blame import blaming
from simsearch.registry.lookup import CORE, registry
from simsearch.registry.offers import Offer
from simsearch.tables.formats.delimited import Delimited
from simsearch.tables.formats.documents import is_document, is_prose
from simsearch.tables.formats.file import File, flag, options_of
from simsearch.tables.formats.folder import Folder
from simsearch.tables.formats.foreign import OPENING_BYTES, binary_file_error, is_binary, normalised_name
from simsearch.tables.formats.lines import Lines
from simsearch.tables.formats.memory import from_memory
from simsearch.tables.formats.parquet import Parquet
from simsearch.tables.formats.parquet_parts import find_parts
from simsearch.tables.paths import paths_allowed
from simsearch.tables.sheet import Sheet
from simsearch.tables.values.cells import shown


def read_file(
    source: str | os.PathLike[str],
    header: bool | None = True,
    known_names: tuple[str, ...] = (),
    text_reader: type[Delimited] | None = None,
) -> Sheet:
    """A `File`'s options go to the reader's fields of the same names, as `header` and `known_names` do.

    `text_reader` takes the place of the readers of CSV and of lines.
    """
    path = Path(source)
    options = options_of(source)
    with regular_file(path) as file:
        reader: Any = Folder if options.get("sheet") == "text" and is_document(file.name) else choose_reader(file)
        if reader in (Delimited, Lines) and (text_reader or options.get("delimiter", "none") != "none"):
            reader = text_reader or Delimited
        fields = {field.name for field in dataclasses.fields(reader)}
        if unused := options.keys() - fields - {"header", "decimal"}:
            raise SimsearchError(f"{flag(min(unused))} does not apply to the format of {path}. Leave it out.")
        values = {"header": header, "known_names": known_names} | options
        try:
            sheet = read_with(reader(**{name: values[name] for name in fields & values.keys()}), file, path)
        except UnclearFileError as error:
            takes_options = isinstance(source, File) or not in_shell.get()
            advice = [_advice(way) for way in error.ways if takes_options and way.name in fields]
            raise SimsearchError(" ".join([str(error), *advice])) from None
    if "decimal" in options:
        return dataclasses.replace(sheet, decimal=options["decimal"], decimal_is_stated=True)
    return sheet


def _advice(way: WayOut) -> str:
    given = flag(way.name, way.value)
    if in_shell.get():
        return f"To {way.purpose}, give {given}."
    return f"To {way.purpose}, give simsearch.File(path, {given})."


def read_with(reader: Reader, file: Path, path: Path) -> Sheet:
    """The rows of `file`, which messages call `path`."""
    with blaming(reader):
        sheet = from_memory(reader.read(file))
    return dataclasses.replace(sheet, path=str(path))


def is_parquet(path: Path) -> bool:
    """Whether it is a Parquet file, or a folder of them."""
    if path.is_dir():
        return any(find_parts(path))
    return path.is_file() and choose_reader(path) is Parquet


@contextmanager
def regular_file(path: Path) -> Iterator[Path]:
    """A path that can be read twice: itself, or a copy of what a pipe holds. An OSError becomes ours."""
    if not paths_allowed():
        raise SimsearchError(f"{shown(str(path))} names a file, and no file is opened here. Send its content.")
    try:
        if "\0" in str(path):
            raise FileNotFoundError
        file = Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for a file named ~x)
        if file.is_file() or file.is_dir():
            yield file
        else:
            with _copied(file) as copy:
                yield copy
    except (FileNotFoundError, UnicodeEncodeError):
        advice = "Check the path." if in_shell.get() else "Check the path; texts go in a list."
        raise SimsearchError(f"There is no file {str(path)!r}. {advice}") from None
    except OSError as error:
        name = str(error.filename or path)[:200]
        raise SimsearchError(f"Cannot read {name!r}: {error.strerror or error}. Check the path.") from None


@contextmanager
def _copied(pipe: Path) -> Iterator[Path]:
    with pipe.open("rb") as source, tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, pipe.name)
        with copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        if is_parquet(copy):  # its columns would be read only after the copy has gone
            raise SimsearchError(f"{pipe} is a pipe, which Parquet cannot come through. Give the file.")
        try:
            yield copy
        except SimsearchError as error:
            raise SimsearchError(str(error).replace(str(copy), str(pipe))) from None


def choose_reader(path: Path) -> Any:
    """A reader's class. Installed readers outrank the built-in ones, and content outranks a name."""
    opening = b""
    if path.is_file():
        with path.open("rb") as file:
            opening = file.read(OPENING_BYTES)
    readers, broken = load_readers()
    installed = {offer: reader for offer, reader in readers.items() if offer.distribution != CORE}
    if reader := _best_match(installed, path, opening):
        return reader
    if path.is_dir() or (is_prose(path.name) and path.suffix.lower() not in Lines.suffixes):
        return Folder
    if reader := _best_match(readers, path, opening):
        return reader
    if broken:
        raise SimsearchError(f"{broken[0]} It may be the reader for {path}. If that is a CSV file, name it .csv.")
    if is_binary(opening):
        raise binary_file_error(path)
    return Delimited


def load_readers() -> tuple[dict[Offer, Any], list[SimsearchError]]:
    """(the readers' classes, the errors of those that failed to load)."""
    readers = {}
    broken = []
    for offer in registry().offers_of("reader"):
        try:
            readers[offer] = registry().load(offer.kind, offer.name, offer.distribution)
        except SimsearchError as error:
            broken.append(error)
    return readers, broken


def _best_match(readers: dict[Offer, Any], path: Path, opening: bytes) -> Any:
    """The reader with the longest signature that the file has, or else the longest suffix, or None."""
    lengths = {offer: _match_lengths(reader, normalised_name(path), opening) for offer, reader in readers.items()}
    longest = max(lengths.values(), default=(0, 0))
    if not any(longest):
        return None
    first, *rivals = (offer for offer, length in lengths.items() if length == longest)
    if rivals:
        raise SimsearchError(f"Both the {first} and the {rivals[0]} read {path}. Uninstall one.")
    return readers[first]


def _match_lengths(reader: Any, name: str, opening: bytes) -> tuple[int, int]:
    signatures = [len(each) for each in getattr(reader, "signatures", ()) if opening.startswith(each)]
    suffixes = [len(each) for each in reader.suffixes if name.endswith(each.lower())]
    return max(signatures, default=0), max(suffixes, default=0)
