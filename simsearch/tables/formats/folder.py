"""A folder as data: Parquet files, pictures or text files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes

from simsearch.errors import SimsearchError, listed, unknown
from simsearch.progress import note
from simsearch.protocols import read_text
from simsearch.protocols.decoding import UnclearFileError, WayOut
from simsearch.tables.formats.image import PICTURE_SUFFIXES
from simsearch.tables.formats.parquet import Parquet
from simsearch.tables.formats.parquet_parts import find_parts
from simsearch.tables.sheet import Sheet, printable
from simsearch.tables.values.cells import MAX_CELL, ColumnType, RawColumn

_PAGE_SUFFIXES = (".md", ".markdown", ".rst")
TEXT_SUFFIXES = (".txt", ".text", *_PAGE_SUFFIXES)
_HEIC_SUFFIXES = (".heic", ".heif")
_MAX_BYTES_PER_CHARACTER = 4
# In a folder of both kinds, one is the content if it has more than this many files to each of the other.
_DOCUMENTS_PER_PHOTO = 2
_PHOTOS_PER_DOCUMENT = 10
_METADATA_FILE = re.compile(r"readme|licen[cs]e|(classes|labels)\.txt", re.IGNORECASE)
_WORD = re.compile(rb"[^\s/\\()\[\]<>\"'|]+")


@dataclass(frozen=True)
class Folder:
    """A folder of Parquet files, of text files, or of pictures with a sub-folder for each label."""

    suffixes = ()
    sheet: str | None = None
    encoding: str | None = None

    def read(self, path: Path) -> Sheet:
        if self.sheet not in (None, "text", "pictures"):
            raise unknown("kind of file", self.sheet, ("text", "pictures"))
        if self.sheet is None and any(find_parts(path)):
            return Parquet().read(path)
        names = _file_names(path)
        pictures = _ending_in(PICTURE_SUFFIXES, names)
        texts = _ending_in(TEXT_SUFFIXES, names)
        kind = self.sheet or _kind(path, names, pictures, texts)
        chosen = {"pictures": pictures, "text": texts}.get(kind or "")
        if not chosen:
            wanted = self.sheet or "Parquet files, pictures or text files"
            found = f", only {_listed(names)}" if names else ""
            raise SimsearchError(f"{path} is a folder with no {wanted} to read{found}. Name one data file.")
        if skipped := sorted(set(names) - set(chosen)):
            what = "text files" if kind == "text" else kind
            note(f"Files in {path} that are not {what} were skipped: {_listed(skipped)}.")
        if kind == "text":
            return _sheet(path, texts, "text", "text", [_document(path / name, self.encoding) for name in texts])
        return _sheet(path, pictures, "image", "picture", [str(path.absolute() / name) for name in pictures])


def _kind(path: Path, names: list[str], pictures: list[str], texts: list[str]) -> str | None:
    """Whether the folder's content is "text", "pictures" or neither. Captions and figures are ignored."""
    stems = {Path(name).stem for name in pictures}
    unconverted = [name for name in _ending_in(_HEIC_SUFFIXES, names) if Path(name).stem not in stems]
    if not pictures and not unconverted:
        # A README beside train.csv and test.csv does not make a folder of documents.
        tables = _ending_in((".csv", ".tsv", ".jsonl", ".xlsx"), [name.removesuffix(".gz") for name in names])
        return "text" if len(texts) > len(tables) else None
    documents = [name for name in texts if not _METADATA_FILE.match(Path(name).name)]
    figures = _named_in(path, documents)
    photos = [name for name in pictures if Path(name).name.encode(errors="replace") not in figures] + unconverted
    captions = {Path(name).stem for name in photos}
    documents = [name for name in documents if Path(name).stem not in captions]
    if len(documents) > _DOCUMENTS_PER_PHOTO * len(photos):
        return "text"
    if documents and len(photos) <= _PHOTOS_PER_DOCUMENT * len(documents):
        raise UnclearFileError(
            f"{path} holds {len(texts):,} text files and {len(pictures + unconverted):,} pictures. Keep one kind.",
            WayOut("sheet", "text", "read the text files"),
            WayOut("sheet", "pictures", "read the pictures"),
        )
    if unconverted:
        ways = [WayOut("sheet", "pictures", "read only the others")] if pictures else []
        problem = f"{path} holds HEIC pictures, which simsearch does not read: {_listed(unconverted)}."
        raise UnclearFileError(f"{problem} Convert them to JPEG.", *ways)
    return "pictures"


def _ending_in(suffixes: tuple[str, ...], names: list[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes)]


def _named_in(path: Path, texts: list[str]) -> set[bytes]:
    """The names of the files that pages may show. A .txt file shows none, though it may list them."""
    pages = (path / name for name in _ending_in(_PAGE_SUFFIXES, texts))
    words = (word for page in pages if page.is_file() for word in _WORD.findall(page.read_bytes()))
    return {unquote_to_bytes(word) for word in words if b"." in word}


def _file_names(root: Path) -> list[str]:
    """Each file's path within the folder, in order. Hidden files are what other programs leave behind."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        subfolders[:] = [name for name in subfolders if _is_visible(name) and not _is_link_cycle(here / name)]
        prefix = here.relative_to(root)
        found += [(prefix / name).as_posix() for name in names if _is_visible(name)]
    return sorted(found)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


def _is_link_cycle(folder: Path) -> bool:
    """Whether it is a link back to a folder on the way to it."""
    if not folder.is_symlink():
        return False
    return any(parent.resolve().is_relative_to(folder.resolve()) for parent in folder.parents)


def _listed(names: list[str]) -> str:
    return listed(map(printable, names), most=5)


def _document(file: Path, encoding: str | None) -> str:
    if not file.is_file():
        raise SimsearchError(f"{file} is not a file that can be read. Remove it from the folder.")
    if file.stat().st_size > MAX_CELL * _MAX_BYTES_PER_CHARACTER:
        raise SimsearchError(f"{file} has over {MAX_CELL:,} characters. Split it, or remove it.")
    return read_text(file, encoding).strip()


def _sheet(path: Path, names: list[str], column: str, kind: ColumnType, content: list[str]) -> Sheet:
    columns = {"id": RawColumn(names), column: RawColumn(content)}
    labels = [name.rpartition("/")[0] or None for name in names]
    if any(labels):
        columns["label"] = RawColumn(labels)
    # Documents are mostly filed by something other than their subject, and learning that hurts the ranking.
    label = "label" if any(labels) and kind == "picture" else None
    return Sheet(columns, len(names), str(path), names.__getitem__, types={column: kind}, label=label)
