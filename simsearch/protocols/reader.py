"""What a reader implements."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class Reader(Protocol):
    """Reads one file format, wherever a path is given as data, queries or pairs.

    Optional members:

    - `signatures`: the bytes that such files begin with. They find a file whatever its name.
    - a field `header: bool | None = True`. It is False when the user says that the file has no
      header, and None when the file may or may not have one.
    - `examples()`: small files for the checks, as a dict from a file's name to its bytes.
    """

    @property
    def suffixes(self) -> Sequence[str]:
        """How the names of its files end, such as ".fasta". Case and a further ".gz" are ignored."""

    def read(self, path: Path) -> object:
        """Return anything that `build` accepts: dicts, strings, an array or a data frame."""
