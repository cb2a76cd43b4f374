"""Chooses the reader for a path, by the file's content and its name."""

import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simsearch.errors import SimsearchError, in_shell, warn
from simsearch.protocols import Reader
from simsearch.registry.blame import blaming
from simsearch.registry.lookup import CORE, registry
from simsearch.registry.offers import Offer
from simsearch.tables.formats.delimited import Delimited
from simsearch.tables.formats.folder import Folder
from simsearch.tables.formats.foreign import OPENING_BYTES, plain_name, refuse_binary_format, suffix_of
from simsearch.tables.formats.parquet import Parquet, find_parts
from simsearch.tables.paths import check_paths_allowed
from simsearch.tables.sheet import Sheet
from simsearch.tables.sources import open_sheet


def read_file(path: Path, header: bool | None = True) -> Sheet:
    """`header` is as in `protocols.Reader`."""
    with regular_file(path) as file:
        reader = choose_reader(file)
        if any(field.name == "header" for field in dataclasses.fields(reader)):
            return read_with(reader(header=header), file, path)
        return read_with(reader(), file, path)


def read_with(reader: Reader, file: Path, path: Path) -> Sheet:
    """The rows of `file`, which messages call `path`."""
    with blaming(reader):
        sheet = open_sheet(reader.read(file))
    return dataclasses.replace(sheet, path=str(path))


def is_parquet(path: Path) -> bool:
    """Whether it is a Parquet file, or a folder of them."""
    if path.is_dir():
        return any(find_parts(path))
    return path.is_file() and choose_reader(path) is Parquet


@contextmanager
def regular_file(path: Path) -> Iterator[Path]:
    """A path that can be read twice: itself, or a copy of what a pipe holds. Faults become our errors."""
    check_paths_allowed(str(path))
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
    installed, built_in, broken = _readers()
    if reader := _claimant(installed, path, opening):
        return reader
    if path.is_dir():
        return Folder
    refuse_binary_format(path, suffix_of(path), opening)
    if reader := _claimant(built_in, path, opening):
        return reader
    for error in broken:  # it may have been meant for this file
        warn(str(error))
    return Delimited


def _readers() -> tuple[dict[Offer, Any], dict[Offer, Any], list[SimsearchError]]:
    """(installed readers, built-in readers, the errors of those that failed to load)."""
    installed = {}
    built_in = {}
    broken = []
    for offer in registry().offers_of("reader"):
        try:
            reader = registry().load(offer.kind, offer.name, offer.distribution)
        except SimsearchError as error:
            broken.append(error)
            continue
        if offer.distribution == CORE:
            built_in[offer] = reader
        else:
            installed[offer] = reader
    return installed, built_in, broken


def _claimant(readers: dict[Offer, Any], path: Path, opening: bytes) -> Any:
    """The reader with the longest signature that the file has, or else the longest suffix, or None."""
    claims = {offer: _claim(reader, plain_name(path), opening) for offer, reader in readers.items()}
    strongest = max(claims.values(), default=(0, 0))
    if not any(strongest):
        return None
    first, *rivals = (offer for offer, claim in claims.items() if claim == strongest)
    if rivals:
        raise SimsearchError(f"Both the {first} and the {rivals[0]} read {path}. Uninstall one.")
    return readers[first]


def _claim(reader: Any, name: str, opening: bytes) -> tuple[int, int]:
    signatures = [len(each) for each in getattr(reader, "signatures", ()) if opening.startswith(each)]
    suffixes = [len(each) for each in reader.suffixes if name.endswith(each.lower())]
    return max(signatures, default=0), max(suffixes, default=0)
