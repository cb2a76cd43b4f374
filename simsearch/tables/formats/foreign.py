"""Formats that are not read, so that a message can name them and none is taken for text."""

import re
from dataclasses import dataclass
from pathlib import Path

from simsearch.errors import SimsearchError
from simsearch.protocols.decoding import UnclearFileError, WayOut, exact_text, plain_text
from simsearch.tables.formats.printed import is_printed

READ_FORMATS = "CSV, TSV, Parquet, JSON Lines, .npy, .xlsx or .txt"
OPENING_BYTES = 4096
"""How much of a file's start tells its format."""

_FENCE = re.compile(r"```\w*(?=\n)")
_CONVERT = "Convert it to CSV or Parquet"
_UNPACK = "Unpack it, and give a file or a folder from it"
_EXPORT = "Export the references as CSV"
_EXTRACT = "Save its text as a .txt file"


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: str = ""
    """Set apart by spaces."""
    opening: str | None = None
    """A pattern that the file begins with. Bytes are matched as Latin-1."""
    advice: str = _CONVERT

    def opens(self, start: str) -> bool:
        return self.opening is not None and re.match(self.opening, start) is not None

    def refusal(self, path: Path) -> SimsearchError:
        return SimsearchError(f"{path} is {self.name}, which simsearch does not read. {self.advice}.")


_BINARY = (
    Format("a zip archive", ".zip", advice=_UNPACK),
    Format("a NumPy archive", ".npz", advice="Save one of its arrays with numpy.save"),
    Format("a tar archive", ".tar .tgz", r"(?s).{257}ustar[\x00 ]", _UNPACK),
    Format("a bzip2 archive", ".bz2", r"BZh\d1AY&SY", _UNPACK),
    Format("an xz archive", ".xz", r"\xfd7zXZ\x00", _UNPACK),
    Format("a Zstandard archive", ".zst", r"\x28\xb5\x2f\xfd", _UNPACK),
    Format("a 7z or RAR archive", ".7z .rar", r"7z\xbc\xaf|Rar!\x1a", _UNPACK),
    Format("a PDF document", ".pdf", r"%PDF-\d", _EXTRACT),
    Format("an office document", ".doc .docx .odt .ppt .pptx .odp .pages .epub", advice=_EXTRACT),
    Format("a binary Excel workbook", ".xlsb", advice="Save it as .xlsx"),
    Format("an Apple Numbers file", ".numbers"),
    Format("an SQLite database", ".sqlite .sqlite3", r"SQLite format 3\x00"),
    Format("a DuckDB database", ".duckdb", r"(?s).{8}DUCK.\x00"),
    Format("an Access database", ".mdb .accdb"),
    Format("a dBase table or a shapefile", ".dbf .shp"),
    Format("an Arrow or Feather file", ".arrow .feather .ipc", r"ARROW1\x00|FEA1\x00"),
    Format("an ORC file", ".orc"),
    Format("an Avro file", ".avro", r"Obj\x01"),
    Format("an HDF5 or netCDF file", ".h5 .hdf5 .h5ad .nc", r"\x89HDF|CDF[\x01\x02]"),
    Format("a Python pickle", ".pkl .pickle .joblib .pt .pth", r"\x80[\x02-\x05]"),
    Format("a safetensors file", ".safetensors", advice="Save one of its arrays with numpy.save"),
    Format("a MATLAB file", ".mat", r"MATLAB \d\.\d MAT-file"),
    Format("an R data file", ".rds .rda .rdata"),
    Format("an SPSS file", ".sav .zsav", r"\$FL[23]@"),
    Format("a Stata file", ".dta", r"<stata_dta>"),
    Format("a SAS file", ".sas7bdat .xpt", r"HEADER RECORD\*{7}"),
    Format("a HEIC picture", ".heic .heif", r"(?s)\0\0\0.ftyphei[cx]", "Convert it to JPEG"),
    Format("a sound or a video", ".mp3 .wav .flac .ogg .m4a .mp4 .mov .avi .mkv", advice="Give a table"),
)

_TEXT = (
    Format(
        "a Git LFS pointer",
        opening=r"version https://git-lfs\.",
        advice="Fetch the file itself with: git lfs pull",
    ),
    Format("an ARFF file", ".arff", r"(?i)(?:[ \t]*(?:%.*)?\n)*[ \t]*@relation\s"),
    Format("an HTML page", ".html .htm", r"(?i)\s*<(?:!doctype html|html|table)[\s>]"),
    Format("an XML document", ".xml .svg .kml .gpx", r"\s*<\?xml\s"),
    Format("an RTF document", ".rtf", r"\{\\rtf", _EXTRACT),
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
    Format("Markdown", ".md .markdown", r".*\|.*\n[ |]*:?-{3,}:? *\| *:?-{3,}"),
    Format("an SQL script", ".sql", r"(?i)(?:[ \t]*(?:--.*)?\n)*(?:create table|insert into) \S+ *(?:\(|values)"),
    Format(
        "a table with '::' between its cells",
        opening=r"(?:[^:,\t\n]+::.*\n){3}",
        advice="Replace each '::' with a tab",
    ),
)
_RARE_DELIMITER = re.compile(r"[^,;|\t\n^~\x01]++([\^~\x01])[^,;|\t\n]*+\n(?:(?=.*\1).*+\n){2}")


def refuse_binary_format(path: Path, suffix: str, opening: bytes) -> None:
    start = opening.decode("latin-1")
    for known in _BINARY:
        if known.opens(start) or suffix in known.suffixes.split():
            raise known.refusal(path)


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
    formats = _TEXT if suffix == ".txt" else _TEXT + _LOOSE_TEXT
    for known in formats:
        if known.opens(text[:OPENING_BYTES]) or suffix in known.suffixes.split():
            raise known.refusal(path)
    if suffix != ".txt" and (rare := _RARE_DELIMITER.match(text[:OPENING_BYTES])):
        raise UnclearFileError(
            f"{path} seems to have {rare[1]!r} between its cells. Replace that mark with a tab.",
            WayOut("delimiter", rare[1], "cut the rows at it"),
        )
    return text


def _without_fence(text: str) -> str:
    """A table that was copied from a chat or from Markdown stands between two lines of backticks."""
    opening = _FENCE.match(text)
    if opening and text.rstrip().endswith("\n```"):
        return text[opening.end() : text.rindex("```")]
    return text


def suffix_of(path: Path) -> str:
    return Path(plain_name(path)).suffix


def plain_name(path: Path) -> str:
    """The name that tells a file's format: in lower case, and without ".gz"."""
    return path.name.lower().removesuffix(".gz")
