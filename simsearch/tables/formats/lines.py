"""Text files, with one text on each line."""

from dataclasses import dataclass
from pathlib import Path

from simsearch.protocols.decoding import UnclearFileError, WayOut
from simsearch.tables.formats.foreign import table_text
from simsearch.tables.sheet import Sheet, line_locator
from simsearch.tables.values.cells import RawColumn


@dataclass(frozen=True)
class Lines:
    """One text on each line, in the column `text`."""

    suffixes = (".txt",)
    skip: int | None = None
    delimiter: str | None = None
    """Only "none" comes here. With any other, the file is a table."""
    encoding: str | None = None

    def read(self, path: Path) -> Sheet:
        lines = filled_lines(without_first_lines(table_text(path, self.encoding), self.skip))
        texts = list(lines.values())
        if self.delimiter is None and len(texts) > 1 and all("\t" in text for text in texts):
            raise UnclearFileError(
                f"Every line of {path} has a tab in it. If it is a table, name it .tsv, or else remove the tabs.",
                WayOut("delimiter", "tab", "read it as a table"),
                WayOut("delimiter", "none", "read each line as one text"),
            )
        return Sheet({"text": RawColumn(texts)}, len(texts), str(path), line_locator(lines), form="texts")

    def examples(self) -> dict[str, bytes]:
        return {"notes.txt": b"a red apple\na green pear\n"}


def filled_lines(text: str) -> dict[int, str]:
    """The lines that are not blank, stripped, by line number."""
    return {number: line for number, line in enumerate(map(str.strip, text.split("\n")), 1) if line}


def without_first_lines(text: str, count: int | None) -> str:
    """They are left empty, so that the others keep their numbers."""
    if not count:
        return text
    *skipped, rest = text.split("\n", min(count, len(text)))
    return "\n" * count + rest if len(skipped) == count else ""
