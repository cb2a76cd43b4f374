"""A text file as UTF-8, however it was compressed and encoded."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from simsearch.errors import SimsearchError, warn
from simsearch.tables.cells import MAX_CELL

_CHUNK = 4 * MAX_CELL
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_utf8(path: Path) -> bytes:
    data = _read(path)
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    head = data[:200]
    if encoding is None and head.count(0) > len(head) / 4 and not (0 in head[::2] and 0 in head[1::2]):
        encoding = "utf-16-be" if 0 in head[::2] else "utf-16-le"
    if encoding:
        try:
            data = data.decode(encoding).encode()
        except UnicodeError:
            raise SimsearchError(f"{path} is not whole {encoding.upper()} text. Save it again as UTF-8.") from None
    if 0 in data or len(re.findall(rb"[\x01-\x08\x0e-\x19]", data[:1000])) > 20:
        raise SimsearchError(
            f"{path}, line {_line(data, max(data.find(0), 0))} holds binary data, not text. "
            "Give a CSV, TSV, Parquet, JSON Lines, .npy, .xlsx or .txt file."
        )
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    try:
        data.isascii() or data.decode()
    except UnicodeDecodeError as error:
        where = f"{path}, line {_line(data, error.start)}"
        stray = len(data) - len(data.decode(errors="ignore").encode())
        # Windows-1252 decodes nearly anything, so it is believed only where no UTF-8 would be garbled by it.
        if len(data) - len(data.decode("ascii", "ignore")) > 2 * stray or re.search(rb"[\x81\x8d\x8f\x90\x9d]", data):
            raise SimsearchError(f"{where} is neither UTF-8 nor Windows-1252. Save the file as UTF-8.") from None
        if re.search(rb"[\xc0-\xff]{4}", data):
            warn(f"{where} is not UTF-8, so the file was read as Windows-1252. If it is not, save it as UTF-8.")
        data = data.decode("cp1252").encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _read(path: Path) -> bytes:
    chunks = []
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        try:
            while chunk := stream.read(_CHUNK):
                if len(chunk) == _CHUNK and b"\n" not in chunk and b"\r" not in chunk:
                    raise SimsearchError(f"{path} has a line of over {_CHUNK:,} bytes. Put each row on its own line.")
                chunks.append(chunk)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise SimsearchError(f"{path} is a gzip file that is cut short or damaged. Copy it again.") from None
    return b"".join(chunks)


def _line(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1
