"""A text file as blocks of whole lines, however it was compressed and encoded."""

import codecs
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simsearch.errors import SimsearchError, warn
from simsearch.tables.cells import MAX_CELL

BLOCK_BYTES = 1 << 23
_LONGEST_LINE = 4 * MAX_CELL
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Block(NamedTuple):
    line: int
    """The number of its first line."""
    text: str
    """Every line ends in a line feed, but perhaps the file's last."""

    def line_at(self, position: int) -> int:
        return self.line + self.text.count("\n", 0, position)


class TextFile:
    """Can be read any number of times, with one block in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._held = None if path.is_file() else list(self._read())  # a pipe can be read only once
        self._encoding = self._detect()

    def blocks(self, first_line: int = 1) -> Iterator[Block]:
        for line, text in self._decoded(self._encoding):
            if line >= first_line:
                yield Block(line, text)
            elif rest := "".join(text.split("\n", first_line - line)[first_line - line :]):
                yield Block(first_line, rest)

    def lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(split_lines(block.text) for block in self.blocks())

    def _read(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            unbroken = 0
            try:
                while chunk := stream.read(BLOCK_BYTES):
                    unbroken = 0 if b"\n" in chunk or b"\r" in chunk else unbroken + len(chunk)
                    if unbroken >= _LONGEST_LINE:
                        raise SimsearchError(
                            f"{self.path} has a line of over {_LONGEST_LINE:,} bytes. Put each row on its own line."
                        )
                    yield chunk
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise SimsearchError(
                    f"{self.path} is a gzip file that is cut short or damaged. Copy it again."
                ) from None

    def _chunks(self) -> Iterator[bytes]:
        return self._read() if self._held is None else iter(self._held)

    def _decoded(self, encoding: str) -> Iterator[Block]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        line, rest = 1, ""
        for number, chunk in enumerate(itertools.chain(self._chunks(), [b""])):
            try:
                text = rest + decoder.decode(chunk if number else chunk.removeprefix(codecs.BOM_UTF8), final=not chunk)
            except UnicodeError:
                raise SimsearchError(
                    f"{self.path} is not whole {encoding.upper()} text. Save it again as UTF-8."
                ) from None
            end = text.rfind("\n") + 1 if chunk else len(text.removesuffix("\x1a"))
            block, rest = Block(line, text[:end]), text[end:]
            if "\0" in block.text or (line == 1 and len(re.findall(r"[\x01-\x08\x0e-\x19]", text[:1000])) > 20):
                raise SimsearchError(
                    f"{self.path}, line {block.line_at(max(text.find(chr(0)), 0))} holds binary data, not text. "
                    "Give a CSV, TSV, Parquet, JSON Lines, .npy, .xlsx or .txt file."
                )
            if end:
                yield block
                line = block.line_at(end)

    def _detect(self) -> str:
        head = next(self._chunks(), b"")[:200]
        if marked := next((name for mark, name in _MARKS.items() if head.startswith(mark)), None):
            return marked
        if head.count(0) > len(head) / 4 and not (0 in head[::2] and 0 in head[1::2]):
            return "utf-16-be" if 0 in head[::2] else "utf-16-le"
        return "utf-8" if all(chunk.isascii() for chunk in self._chunks()) else self._utf8_or_windows()

    def _utf8_or_windows(self) -> str:
        """Windows-1252 decodes nearly anything, so it is believed only where no UTF-8 would be garbled by it."""
        where = None
        for block in self._decoded("latin-1"):
            try:
                block.text.encode("latin-1").decode()
            except UnicodeDecodeError as error:
                where = f"{self.path}, line {block.line_at(error.start)}"
                break
        if where is None:
            return "utf-8"
        high, stray, undefined, foreign = 0, 0, False, False
        for block in self._decoded("latin-1"):
            data = block.text.encode("latin-1")
            high += len(data) - len(data.decode("ascii", "ignore"))
            stray += len(data) - len(data.decode(errors="ignore").encode())
            undefined |= any(byte in data for byte in b"\x81\x8d\x8f\x90\x9d")
            foreign = foreign or bool(re.search(rb"[\xc0-\xff]{4}", data))
        if high > 2 * stray or undefined:
            raise SimsearchError(f"{where} is neither UTF-8 nor Windows-1252. Save the file as UTF-8.")
        if foreign:
            warn(f"{where} is not UTF-8, so the file was read as Windows-1252. If it is not, save it as UTF-8.")
        return "cp1252"


def split_lines(text: str) -> Iterator[str]:
    """With their line feeds. `str.splitlines` would also cut at characters that a cell may hold."""
    return (found[0] for found in re.finditer(r".*\n|.+", text))
