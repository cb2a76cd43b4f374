"""A folder as data: Parquet files, pictures or documents."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes

from simsearch import progress
from simsearch.errors import SimsearchError, listed, unknown, warn
from simsearch.protocols.decoding import UnclearFileError, WayOut
from simsearch.tables.formats.documents import document_text, is_code, is_document
from simsearch.tables.formats.image import PICTURE_SUFFIXES
from simsearch.tables.formats.parquet import Parquet
from simsearch.tables.formats.parquet_parts import find_parts
from simsearch.tables.formats.walking import all_files, own_files
from simsearch.tables.sheet import Sheet, printable
from simsearch.tables.values.cells import ColumnType, RawColumn

_PAGE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".html", ".htm", ".tex")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
_HEIC_SUFFIXES = (".heic", ".heif")
# In a folder of both kinds, one is the content if it has more than this many files to each of the other.
_DOCUMENTS_PER_PHOTO = 2
_PHOTOS_PER_DOCUMENT = 10
_QUIETLY_READ_FILES = 20
_METADATA_FILE = re.compile(r"readme|licen[cs]e|(classes|labels)\.txt", re.IGNORECASE)
_BROKEN_CHARACTER = re.compile("[\ud800-\udfff]")
_WORD = re.compile(rb"[^\s/\\()\[\]{}<>\"'|]+")


@dataclass(frozen=True)
class Folder:
    """A folder of Parquet files, of documents, or of pictures with a sub-folder for each label. Or one document."""

    suffixes = ()
    sheet: str | None = None
    encoding: str | None = None

    def read(self, path: Path) -> Sheet:
        if self.sheet not in (None, "text", "pictures"):
            raise unknown("kind of file", self.sheet, ("text", "pictures"))
        if path.is_file():
            if not (text := document_text(path, self.encoding)):
                raise SimsearchError(f"{path} is empty. Give a document with text in it.")
            return _sheet(path, [path.name], "text", "text", [text])
        own, outward = own_files(path)
        if self.sheet == "text" or (self.sheet is None and _is_mostly_documents(own)):
            return self._documents(path, own, outward)
        if self.sheet is None and any(find_parts(path)):
            return Parquet().read(path)
        names = all_files(path)
        pictures = _ending_in(PICTURE_SUFFIXES, names)
        kind = self.sheet or _kind(path, names, pictures, list(filter(is_document, own)))
        if kind == "text":
            return self._documents(path, own, outward)
        if not (kind and pictures):
            raise _nothing_in(path, self.sheet or "Parquet files, pictures or documents", own, outward)
        _note_skipped(path, "pictures", names, pictures)
        return _sheet(path, pictures, "image", "picture", [str(path.absolute() / name) for name in pictures])

    def _documents(self, path: Path, own: list[str], outward: list[str]) -> Sheet:
        names = list(filter(is_document, own))
        if not names:
            raise _nothing_in(path, "documents", own, outward)
        _note_skipped(path, "documents", own, names)
        if outward:
            progress.note(f"Links that lead out of {path} were not followed: {_listed(outward)}.")
        texts = {}
        with progress.step("Reading documents", len(names), quiet=len(names) <= _QUIETLY_READ_FILES) as advance:
            for name in names:
                try:
                    if _BROKEN_CHARACTER.search(name):
                        raise SimsearchError(f"{printable(name)} has a name that is not Unicode. Rename it.")
                    texts[name] = document_text(path / name, self.encoding)
                except SimsearchError as error:
                    warn(f"Skipped: {error}")
                advance(1)
        if empty := [name for name, text in texts.items() if not text]:
            progress.note(f"Files with no text were skipped: {_listed(empty)}.")
        texts = {name: text for name, text in texts.items() if text}
        if not texts:
            raise SimsearchError(f"No document in {path} has text that could be read: {_listed(names)}.")
        return _sheet(path, list(texts), "text", "text", list(texts.values()))


def _is_mostly_documents(names: list[str]) -> bool:
    """Then whatever else it holds, such as a repository's test data, is not looked at."""
    documents = sum(is_document(name) and not _METADATA_FILE.match(Path(name).name) for name in names)
    return documents > _DOCUMENTS_PER_PHOTO * (len(names) - documents)


def _nothing_in(path: Path, wanted: str, own: list[str], outward: list[str]) -> SimsearchError:
    found = f", only {_listed(own)}" if own else ""
    links = f" Links that lead out of it are not followed: {_listed(outward)}." if outward else ""
    return SimsearchError(f"{path} is a folder with no {wanted} to read{found}. Name one data file.{links}")


def _note_skipped(path: Path, wanted: str, names: list[str], chosen: list[str]) -> None:
    if skipped := sorted(set(names) - set(chosen)):
        progress.note(f"Files in {path} that are not {wanted} were skipped: {_listed(skipped)}.")


def _kind(path: Path, names: list[str], pictures: list[str], texts: list[str]) -> str | None:
    """Whether the folder's content is "text", "pictures" or neither. Captions and figures are ignored."""
    stems = {Path(name).stem for name in pictures}
    unconverted = [name for name in _ending_in(_HEIC_SUFFIXES, names) if Path(name).stem not in stems]
    if not pictures and not unconverted:
        # A README beside train.csv and test.csv does not make a folder of documents.
        tables = _ending_in(_TABLE_SUFFIXES, [name.removesuffix(".gz") for name in names])
        return "text" if len(texts) > len(tables) else None
    documents = [name for name in texts if not _METADATA_FILE.match(Path(name).name)]
    figures = _named_in(path, documents)
    photos = [name for name in pictures if Path(name).name.encode(errors="replace") not in figures] + unconverted
    captions = {Path(name).stem for name in photos}
    documents = [name for name in documents if Path(name).stem not in captions]
    if len(documents) > _DOCUMENTS_PER_PHOTO * len(photos):
        return "text"
    prose = [name for name in documents if not is_code(name)]  # a few scripts often come with pictures
    if prose and len(photos) <= _PHOTOS_PER_DOCUMENT * len(prose):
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


def _listed(names: list[str]) -> str:
    return listed(map(printable, names), most=5)


def _sheet(path: Path, names: list[str], column: str, kind: ColumnType, content: list[str]) -> Sheet:
    columns = {"id": RawColumn(names), column: RawColumn(content)}
    labels = [name.rpartition("/")[0] or None for name in names]
    if any(labels):
        columns["label"] = RawColumn(labels)
    # Documents are mostly filed by something other than their subject, and learning that hurts the ranking.
    label = "label" if any(labels) and kind == "picture" else None
    return Sheet(columns, len(names), str(path), names.__getitem__, types={column: kind}, label=label)
