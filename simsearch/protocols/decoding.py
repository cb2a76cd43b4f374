"""The text of a file, for readers."""

import gzip
import json
import zlib
from pathlib import Path
from typing import NamedTuple

from simsearch.errors import SimsearchError

GZIP_SIGNATURE = b"\x1f\x8b"

# Real tables shrink some tenfold. A file that grows past both limits would only fill the memory.
MOST_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 1 << 28
_CHUNK_BYTES = 1 << 23

_SHOWN_CHARACTERS = 30
_DOS_END_OF_FILE = "\x1a"


class WayOut(NamedTuple):
    """A reader's field, the value that would get past an error, and what it would do."""

    name: str
    value: object
    purpose: str


class UnclearFileError(SimsearchError):
    """The message says how to fix the file. The `ways` round it are added to it where the user can give options."""

    def __init__(self, message: str, *ways: WayOut) -> None:
        super().__init__(message)
        self.ways = ways


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text, whether gzipped or not, with every line ending as a line feed.

    Without an `encoding`, it must be in UTF-8, UTF-16 or UTF-32.
    """
    return plain_text(exact_text(path, encoding), path)


def exact_text(path: Path, encoding: str | None) -> str:
    """With the line endings that the file has."""
    data = _unpacked(path)
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise _undecodable(error, path, encoding) from None
    except (LookupError, ValueError):
        raise SimsearchError(f"There is no encoding {encoding!r}. Give one such as windows-1252.") from None
    return text.removeprefix("\ufeff").removesuffix(_DOS_END_OF_FILE)


def plain_text(text: str, path: Path) -> str:
    """With line feeds, and refused if it holds a NUL."""
    text = _with_line_feeds(text)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise SimsearchError(
            f"{path}, line {line} holds binary data: a NUL character. Remove it, or export the table as CSV or Parquet."
        )
    return text


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _unpacked(path: Path) -> bytes:
    with path.open("rb") as file:
        if not file.peek(2).startswith(GZIP_SIGNATURE):
            return file.read()
        limit = max(ALWAYS_UNPACKED_BYTES, MOST_EXPANSION * path.stat().st_size)
        stream = gzip.GzipFile(fileobj=file)
        chunks = []
        try:
            while chunk := stream.read(_CHUNK_BYTES):
                chunks.append(chunk)
                if stream.tell() > limit:
                    raise SimsearchError(
                        f"{path} unpacks to over {MOST_EXPANSION} times its size. "
                        "If it really is a table, unpack it first."
                    )
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise SimsearchError(f"{path} is a gzip file that is cut short or damaged. Copy it again.") from None
    return b"".join(chunks)


def _undecodable(error: UnicodeDecodeError, path: Path, encoding: str | None) -> SimsearchError:
    before = _with_line_feeds(error.object[: error.start].decode(encoding or error.encoding, "replace"))
    line = before.count("\n") + 1
    context = before[-_SHOWN_CHARACTERS:].rpartition("\n")[2]
    place = f"{path}, line {line} is not {encoding or error.encoding.upper()}"
    problem = f"{place}: it has the byte {error.object[error.start]:#04x} after {context!r}."
    if encoding or not before.isascii():  # another encoding would garble what has been read
        return SimsearchError(f"{problem} If the file is text and not binary data, mend that line.")
    return UnclearFileError(
        f"{problem} If the file is text and not binary data, save it as UTF-8 (in Excel, as 'CSV UTF-8').",
        WayOut("encoding", "windows-1252", "read it in another encoding, such as that of Western Windows"),
    )
