"""A folder as data: Parquet files, pictures or text files."""

import os
from dataclasses import dataclass
from pathlib import Path

from simsearch.errors import SimsearchError, listed
from simsearch.progress import note
from simsearch.protocols import read_text
from simsearch.tables.cells import MAX_CELL, Cells
from simsearch.tables.formats.parquet import Parquet, find_parts
from simsearch.tables.pictures import PICTURE_SUFFIXES
from simsearch.tables.sheet import Sheet, printable
from simsearch.tables.table import ColumnType

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst")
_MOST_BYTES_A_CHARACTER = 4
_NAMED_STRAYS = 5


@dataclass(frozen=True)
class Folder:
    """A folder of Parquet files, or of pictures or text files with a sub-folder for each label."""

    suffixes = ()

    def read(self, path: Path) -> Sheet:
        if any(find_parts(path)):
            return Parquet().read(path)
        names = _file_names(path)
        pictures = [name for name in names if name.lower().endswith(PICTURE_SUFFIXES)]
        texts = [name for name in names if name.lower().endswith(TEXT_SUFFIXES)]
        # A caption beside each picture, or a few figures among documents, must not tip the choice.
        if pictures and 2 * len(pictures) >= len(texts):
            _note_strays(path, names, pictures, "pictures")
            files = [str(path.absolute() / name) for name in pictures]
            return _sheet(path, pictures, "image", "picture", files)
        if texts and not _is_mostly_tables(names, texts):
            _note_strays(path, names, texts, "text files")
            return _sheet(path, texts, "text", "text", [_document(path / name) for name in texts])
        found = f", only {listed(map(printable, names), _NAMED_STRAYS)}" if names else ""
        raise SimsearchError(
            f"{path} is a folder with no Parquet files, pictures or text files to read{found}. Name one data file."
        )


def _file_names(root: Path) -> list[str]:
    """Each file's path within the folder, in order. Hidden files are what other programs leave behind."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        subfolders[:] = [name for name in subfolders if _is_shown(name) and not _loops(here / name)]
        prefix = here.relative_to(root)
        found += [(prefix / name).as_posix() for name in names if _is_shown(name)]
    return sorted(found)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


def _loops(folder: Path) -> bool:
    """Whether it is a link back to a folder on the way to it."""
    if not folder.is_symlink():
        return False
    return any(parent.resolve().is_relative_to(folder.resolve()) for parent in folder.parents)


def _is_mostly_tables(names: list[str], texts: list[str]) -> bool:
    """A README beside train.csv and test.csv does not make a folder of documents."""
    tables = sum(name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".jsonl", ".xlsx")) for name in names)
    return tables >= len(texts)


def _note_strays(path: Path, names: list[str], chosen: list[str], kind: str) -> None:
    if strays := sorted(set(names) - set(chosen)):
        shown = listed(map(printable, strays), _NAMED_STRAYS)
        note(f"Files in {path} that are not {kind} were skipped: {shown}.")


def _document(file: Path) -> str:
    if not file.is_file():
        raise SimsearchError(f"{file} is not a file that can be read. Remove it from the folder.")
    if file.stat().st_size > MAX_CELL * _MOST_BYTES_A_CHARACTER:
        raise SimsearchError(f"{file} has over {MAX_CELL:,} characters. Split it, or remove it.")
    return read_text(file).strip()


def _sheet(path: Path, names: list[str], column: str, kind: ColumnType, content: list[str]) -> Sheet:
    columns = {"id": Cells(names), column: Cells(content)}
    labels = [name.rpartition("/")[0] or None for name in names]
    label = "label" if any(labels) else None
    if label:
        columns[label] = Cells(labels)
    return Sheet(columns, len(names), str(path), names.__getitem__, types={column: kind}, label=label)
