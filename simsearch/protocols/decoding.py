"""The text of a file, for readers."""

import gzip
import json
import re
import zlib
from pathlib import Path

from simsearch.errors import SimsearchError
from simsearch.progress import note

GZIP_SIGNATURE = b"\x1f\x8b"

# Real tables shrink some tenfold. A file that grows past both limits would only fill the memory.
MOST_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 1 << 28
_CHUNK_BYTES = 1 << 23

# A stray control character can come in text, but not dozens in its first lines.
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_MOST_CONTROLS = 20
_OPENING_CHARACTERS = 1000
_DOS_END_OF_FILE = "\x1a"


def read_text(path: Path) -> str:
    """A file's text, whether gzipped or not, with every line ending as a line feed.

    It may be in UTF-8, UTF-16, UTF-32 or Windows-1252. A note says which, unless it is UTF-8.
    """
    text, encoding = _decode(_unpacked(path), path)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    _refuse_binary(text, path)
    if not encoding.startswith("utf-8"):
        note(f"{path} is not UTF-8, and was read as {encoding}. If that is wrong, save it as UTF-8.")
    return text.removesuffix(_DOS_END_OF_FILE)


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


def _decode(data: bytes, path: Path) -> tuple[str, str]:
    """(text, the name of its encoding)."""
    from bs4 import UnicodeDammit

    if not data:
        return "", "utf-8"
    # As `user_encodings` these rank below a byte-order mark, which alone tells UTF-16's two orders apart.
    decoded = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
    text = decoded.unicode_markup or ""
    if text and decoded.contains_replacement_characters:
        line = text.count("\n", 0, text.find("\ufffd")) + 1
        raise SimsearchError(
            f"{path}, line {line} is neither UTF-8 nor Windows-1252. "
            "If the file is text and not binary data, save it as UTF-8."
        )
    return text, decoded.original_encoding or "utf-8"


def _refuse_binary(text: str, path: Path) -> None:
    if len(_CONTROL.findall(text[:_OPENING_CHARACTERS])) > _MOST_CONTROLS:
        raise SimsearchError(f"{path} holds binary data, not text. Export the table as CSV or Parquet.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise SimsearchError(
            f"{path}, line {line} holds binary data: a NUL character. Remove it, or export the table as CSV or Parquet."
        )
