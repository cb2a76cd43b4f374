"""A collection's folder: its layout, and a hold on it that outlasts a rename.

The file `head` spares readers the catalogue. It holds the generation, or question marks during a commit.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from simsearch.errors import DamagedFileError, NoCollectionError, SimsearchError, StorageError, option
from simsearch.storage.catalog import Catalog
from simsearch.storage.parts import PART_NAME

CATALOG = "catalog.sqlite"
PARTS = "parts"
LOCK = "simsearch.lock"
HEAD = "head"
JOURNAL = f"{CATALOG}-journal"
OWN_FILES = (CATALOG, JOURNAL, HEAD, LOCK)
PENDING = "?" * 64
_ONLY_TO_REFER = getattr(os, "O_PATH", os.O_RDONLY)  # Linux's needs no right to list the folder


class HeldFolder:
    """The folder that a path led to at one moment. What is deleted or overwritten through this is in that folder.

    The open descriptor also stops the system from giving the folder's identity to a new one. Windows cannot open a
    folder, but there it cannot be moved while a writer has its lock file open.
    """

    def __init__(self, given: Path) -> None:
        self.given = given
        self.path = given.resolve()
        self.parts = self.path / PARTS
        self.catalog = Catalog(self.path / CATALOG)
        self._descriptor: int | None = None
        if os.name == "posix":
            self._descriptor = os.open(self.path, _ONLY_TO_REFER)
        self._identity = os.stat(self._within("."), dir_fd=self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def is_in_place(self) -> bool:
        """Whether the path still leads here, also through any links."""
        try:
            return all(os.path.samestat(path.stat(), self._identity) for path in (self.given, self.path))
        except OSError:
            return False

    def check_in_place(self) -> None:
        if not self.is_in_place():
            raise StorageError(
                f"{self.given} was moved, removed or replaced during this write, so nothing was written. "
                "Try again if the write is meant for the collection that is there now."
            )

    def write_head(self, text: str) -> None:
        """In place, which needs no free space."""
        descriptor = os.open(self._within(HEAD), os.O_WRONLY | os.O_CREAT, 0o666, dir_fd=self._descriptor)
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())

    def has_part(self, name: str) -> bool:
        return os.access(self._within(f"{PARTS}/{name}"), os.F_OK, dir_fd=self._descriptor)

    def delete_parts(self, names: Iterable[str]) -> None:
        """Readers that have mapped a file can go on using it."""
        for name in names:
            self._delete(f"{PARTS}/{name}")

    def delete_catalog(self) -> None:
        self._delete(CATALOG)

    def delete_journal(self) -> None:
        self._delete(JOURNAL)

    def clear(self) -> None:
        """Delete what a first build has left."""
        self.delete_parts(part_names(self.path))
        with suppress(OSError):
            os.rmdir(self._within(PARTS), dir_fd=self._descriptor)
        for name in OWN_FILES:
            self._delete(name)

    def _delete(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(self._within(name), dir_fd=self._descriptor)

    def _within(self, name: str) -> str | Path:
        return self.path / name if self._descriptor is None else name


def read_head(head: str | Path) -> str:
    try:
        descriptor = os.open(head, os.O_RDONLY)  # every search comes here, and `open` is slower
        try:
            return os.read(descriptor, len(PENDING)).decode("latin-1")
        finally:
            os.close(descriptor)
    except OSError:
        return PENDING


def part_names(folder: Path) -> set[str]:
    """Other files in parts/ are the user's."""
    return {file.name for file in (folder / PARTS).glob("*") if PART_NAME.fullmatch(file.name)}


def was_built(folder: Path) -> bool:
    """True also for a collection that has lost its catalogue, but not for a build that never ended."""
    if Catalog(folder / CATALOG).exists():
        return True
    has_generation = re.fullmatch("[0-9a-f]{64}", read_head(folder / HEAD))
    return bool(has_generation) and (folder / PARTS).is_dir()


def check_present(folder: Path) -> None:
    if Catalog(folder / CATALOG).exists():
        return
    if was_built(folder):
        raise DamagedFileError(folder / CATALOG, "it is missing or empty")
    problem = "there is no such folder"
    if os.path.isdir(folder):  # noqa: PTH112  (Path's may raise)
        problem = f"it has no {CATALOG}"
    elif os.path.isfile(folder):  # noqa: PTH113
        problem = "it is a file"
    raise NoCollectionError(f"{folder} is not a collection: {problem}. Make one with `simsearch build`.")


def check_free(folder: Path, force: bool) -> None:
    """Refuse a place that holds something else, or a collection that is not to be replaced."""
    elsewhere = f"another {option('--out')}"
    try:
        names = {entry.name for entry in folder.iterdir()}
    except FileNotFoundError:
        return
    except OSError as error:
        raise SimsearchError(f"{folder} cannot hold a collection ({error.strerror}). Choose {elsewhere}.") from None
    ours = LOCK in names or bool(part_names(folder))
    if ours and was_built(folder):
        if force:
            return
        raise SimsearchError(
            f"{folder} already holds a collection. Give {option('--force', True)} to replace it, or {elsewhere}."
        )
    left_by_interrupted_build = ours and names <= {PARTS, *OWN_FILES}
    if names and not left_by_interrupted_build:
        raise SimsearchError(f"{folder} exists and is not a collection, so it is never replaced. Choose {elsewhere}.")
