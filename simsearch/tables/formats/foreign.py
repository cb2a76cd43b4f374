"""Recognises unsupported formats that would otherwise be misread as CSV or as lines of text."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from simsearch.errors import SimsearchError
from simsearch.protocols.decoding import GZIP_SIGNATURE, UnclearFileError, WayOut, exact_text, plain_text
from simsearch.tables.formats.printed import is_printed

READ_FORMATS = "CSV, TSV, Parquet, JSON Lines, .npy, .xlsx or .txt"
OPENING_BYTES = 4096
"""How much of a file's start tells its format."""

_FENCE = re.compile(r"```\w*(?=\n)")
_EXPORT = "Export the references as CSV"


class Format(NamedTuple):
    name: str
    suffixes: str = ""
    """Separated by spaces."""
    opening: str | None = None
    """A pattern that the file begins with."""
    advice: str = "Convert it to CSV or Parquet"


_TEXT = (
    Format("a Git LFS pointer", "", r"version https://git-lfs\.", "Fetch the file itself with: git lfs pull"),
    Format("an ARFF file", ".arff", r"(?i)(?:[ \t]*(?:%.*)?\n)*[ \t]*@relation\s"),
    Format("an HTML page", "", r"(?i)\s*<(?:!doctype html|html|table)[\s>]"),
    Format("an XML document", ".xml .svg .kml .gpx", r"\s*<\?xml\s"),
    Format("an RTF document", ".rtf", r"\{\\rtf", "Save its text as a .txt file"),
    Format("a Matrix Market file", ".mtx", r"%%MatrixMarket"),
    Format("a YAML file", ".yaml .yml", advice="Convert it to JSON Lines"),
    Format("a TOML or INI file", ".toml .ini"),
    Format("a vCard or calendar file", ".vcard .ics", r"BEGIN:V(?:CARD|CALENDAR)\n"),
    Format("a VCF file", ".vcf", r"##fileformat=VCF"),
    Format("a BibTeX file", ".bib", r"(?i)\s*@(?:article|book|inproceedings|misc)\{", _EXPORT),
    Format("an RIS file", ".ris", r"(?s)(?:.*\n)?TY  - \w+ *\n[A-Z]\w  -", _EXPORT),
    Format("a MEDLINE file", ".nbib", r"\s*PMID- \d+\n", _EXPORT),
    Format("an EndNote or Web of Science file", ".enw .ciw", r"\s*%0 .*\n%\w |FN .*\nVR \d", _EXPORT),
)

# Lines of prose could begin like these, so a .txt file is not held to them.
_LOOSE_TEXT = (
    Format("a LIBSVM file", ".libsvm .svm", r"[-+\d.,]+(?: qid:\d+)?(?: +\d+:[-+\d.e]+){2,} *(?:#.*)?\n"),
    Format("a FASTA file", ".fasta .fa .faa .fna", r">.*\n[A-Za-z*-]{10,}\n"),
    Format("a FASTQ file", ".fastq .fq", r"@.*\n[A-Z]+\n\+"),
    Format("Markdown", "", r".*\|.*\n[ |]*:?-{3,}:? *\| *:?-{3,}"),
    Format("an SQL script", ".sql", r"(?i)(?:[ \t]*(?:--.*)?\n)*(?:create table|insert into) \S+ *(?:\(|values)"),
    Format("a table with '::' between its cells", "", r"(?:[^:,\t\n]+::.*\n){3}", "Replace each '::' with a tab"),
)
_RARE_DELIMITER = re.compile(r"[^,;|\t\n^~\x01]++([\^~\x01])[^,;|\t\n]*+\n(?:(?=.*\1).*+\n){2}")


def is_binary(opening: bytes) -> bool:
    """Whether a file that starts with these bytes is neither text nor gzipped."""
    text = opening.decode(json.detect_encoding(opening), "replace")
    if opening.startswith(GZIP_SIGNATURE) or is_printed(text):
        return False
    return "\0" in text or text.startswith("%PDF-")  # a PDF may start with much ASCII


def binary_file_error(path: Path) -> SimsearchError:
    return SimsearchError(
        f"{path} is a binary file in a format that simsearch does not read. "
        f"Convert it to {READ_FORMATS}, or unpack it if it is an archive."
    )


def table_text(path: Path, encoding: str | None = None, is_delimited: bool = False) -> str:
    """The text of a file that is to be read as rows: not empty, and in no other format unless it `is_delimited`."""
    text = exact_text(path, encoding)
    if is_printed(text):
        return text
    text = _without_fence(plain_text(text, path))
    if not text or text.isspace():
        raise SimsearchError(f"{path} is empty. Give a {READ_FORMATS} file with rows in it.")
    if is_delimited:
        return text
    suffix = suffix_of(path)
    start = text[:OPENING_BYTES]
    for known in _TEXT if suffix == ".txt" else _TEXT + _LOOSE_TEXT:
        if suffix in known.suffixes.split() or (known.opening and re.match(known.opening, start)):
            raise SimsearchError(f"{path} is {known.name}, which simsearch does not read. {known.advice}.")
    if suffix != ".txt" and (rare := _RARE_DELIMITER.match(start)):
        raise UnclearFileError(
            f"{path} seems to have {rare[1]!r} between its cells. Replace that mark with a tab.",
            WayOut("delimiter", rare[1], "split the rows at it"),
        )
    return text


def _without_fence(text: str) -> str:
    """A table that was copied from a chat or from Markdown stands between two lines of backticks."""
    opening = _FENCE.match(text)
    if opening and text.rstrip().endswith("\n```"):
        return text[opening.end() : text.rindex("```")]
    return text


def suffix_of(path: Path) -> str:
    return Path(normalised_name(path)).suffix


def normalised_name(path: Path) -> str:
    """The name that tells a file's format: in lower case, and without ".gz"."""
    return path.name.lower().removesuffix(".gz")
