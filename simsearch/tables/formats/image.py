"""One picture, as a table of one row."""

from dataclasses import dataclass
from pathlib import Path

from simsearch.tables.pictures import PICTURE_SUFFIXES
from simsearch.tables.sheet import Sheet
from simsearch.tables.values.cells import Cells


@dataclass(frozen=True)
class Image:
    """A picture, as one row with its name as the id. Comparing pictures needs the encoder `picture`."""

    suffixes = PICTURE_SUFFIXES
    signatures = (b"\xff\xd8\xff", b"\x89PNG\r\n")

    def read(self, path: Path) -> Sheet:
        columns = {"id": Cells([path.name]), "image": Cells([str(path.absolute())])}
        return Sheet(columns, 1, str(path), types={"image": "picture"})
