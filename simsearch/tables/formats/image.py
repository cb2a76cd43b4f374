"""Pictures, singly and in columns. A table holds each as an absolute path or a data URL; only an encoder opens it."""

import base64
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from simsearch.numeric.arrays import Array, objects
from simsearch.progress import note
from simsearch.registry.lookup import PICTURE_ADVICE, registry
from simsearch.tables.paths import paths_allowed
from simsearch.tables.sheet import Sheet
from simsearch.tables.values.cells import RawColumn, map_distinct, plain, shown

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")

_DATA_URL = re.compile(r"data:[\w.+/-]*;base64,")
_URL = re.compile(r"https?://", re.IGNORECASE)
_OPENING = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|II\*\0|MM\0\*|....ftypavif|BM....\0", re.DOTALL)
_SAMPLE_CELLS = 200  # show whether a column names pictures, and whether the files exist


@dataclass(frozen=True)
class Image:
    """A picture, as one row with its name as the id. Comparing pictures needs the encoder `picture`."""

    suffixes = PICTURE_SUFFIXES
    signatures = (b"\xff\xd8\xff", b"\x89PNG\r\n")

    def read(self, path: Path) -> Sheet:
        columns = {"id": RawColumn([path.name]), "image": RawColumn([str(path.absolute())])}
        return Sheet(columns, 1, str(path), types={"image": "picture"})


def is_picture(value: object) -> bool:
    """Whether a cell is a picture's bytes, its data URL, or a path that ends like one."""
    if isinstance(value, bytes):
        return bool(_OPENING.match(value))
    if not isinstance(value, str | os.PathLike):
        return False
    text = str(value).strip()
    return text.startswith("data:image/") or text[-8:].lower().endswith(PICTURE_SUFFIXES)


def holds_pictures(sheet: Sheet, name: str) -> bool:
    """Whether a column is to be compared as pictures: its files exist, and an encoder is installed."""
    cells = sheet.columns[name]
    if cells.kind or not paths_allowed():
        return False
    try:
        some = [_content(value) for value in cells.head(_SAMPLE_CELLS) if not _is_empty(value)]
    except ValueError:  # a cell past a limit is reported later, with its place
        return False
    if not some or not all(map(is_picture, some)):
        return False
    folder = _folder(sheet)
    sources = [_source(value, folder) for value in some]
    if not any(_DATA_URL.match(source) or os.path.isfile(source) for source in sources):  # noqa: PTH113
        note(f"Column {shown(name)} names pictures, but they are not files in {folder}.")
        return False
    if not registry().offers_of("encoder", "picture"):
        note(f"Column {shown(name)} holds pictures, which are not compared. {PICTURE_ADVICE}")
        return False
    return True


def picture_column(sheet: Sheet, name: str) -> Array:
    """Absolute paths and data URLs, with None where a cell is empty."""
    folder = _folder(sheet)
    with sheet.reading(name) as cells:
        values, codes = cells.python()  # `coded` would refuse a picture's bytes
        return objects(map_distinct(lambda value: _checked_source(value, folder), values, codes))[codes]


def written_paths(sheet: Sheet, name: str) -> Array:
    """What `Table.given` holds for a column of pictures, in JSON: each path as written, or within its folder."""
    values, codes = sheet.columns[name].python()
    origin = _origin(sheet)
    folder = _folder(sheet)

    def written(value: object) -> str | None:
        if not isinstance(value, str | os.PathLike) or _DATA_URL.match(str(value)):
            return None
        if origin and Path(value).is_relative_to(origin):  # a reader found it there, and the user never wrote it
            return json.dumps(Path(value).relative_to(folder).as_posix())
        return json.dumps(str(value))

    return objects(written(_content(value)) for value in values)[codes]


def _checked_source(value: object, folder: Path) -> str | None:
    if _is_empty(value):
        return None
    value = _content(value)
    if isinstance(value, bytes) or (isinstance(value, str) and _DATA_URL.match(value)):
        return _source(value, folder)
    if not paths_allowed():
        raise ValueError(
            f"{shown(value)} is not a picture's content, and no file is opened here. "
            "Send a data URL, such as data:image/png;base64,..."
        )
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise ValueError(f"{shown(value)} is not a picture. Give its path, its bytes or a data URL.")
    if _URL.match(str(value)):
        raise ValueError(f"{shown(value)} is a web address. Download the picture, and give its path.")
    return _source(value, folder)


def _source(value: object, folder: Path) -> str:
    if isinstance(value, bytes):
        return "data:application/octet-stream;base64," + base64.b64encode(value).decode()
    text = str(value).strip()
    if _DATA_URL.match(text):
        return text
    path = folder / os.path.expanduser(text)  # noqa: PTH111  (pathlib's raises for a file named ~x)
    if "\\" in text and not os.path.exists(path):  # noqa: PTH110  (a table that was written on Windows)
        path = folder / text.replace("\\", "/")
    return str(path)


def _content(value: object) -> object:
    """Hugging Face's Parquet files hold a picture as its bytes and its path."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        return value["bytes"] or value["path"]
    return value


def _is_empty(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return not isinstance(value, bytes | dict | list) and plain(value) is None


def _origin(sheet: Sheet) -> Path | None:
    """The file or folder that it was read from."""
    return None if sheet.path is None else Path(os.path.expanduser(sheet.path)).absolute()  # noqa: PTH111


def _folder(sheet: Sheet) -> Path:
    """What relative paths start from: the table's own folder, or else the working one."""
    path = _origin(sheet)
    if path is None or not path.exists():
        return Path.cwd()
    return path if path.is_dir() else path.parent
