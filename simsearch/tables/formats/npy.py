"""NumPy's .npy files."""

import io
import tokenize
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.tables.sheet import Sheet, from_array
from simsearch.tables.values.cells import RawColumn


@dataclass(frozen=True)
class Npy:
    """A 2-D NumPy array, or a 1-D array of texts. Pickled arrays are refused."""

    suffixes = (".npy",)
    signatures = (b"\x93NUMPY",)

    def read(self, path: Path) -> Sheet:
        try:
            # Mapping checks the header against the file's size before any memory is spent on it.
            np.lib.format.open_memmap(path, mode="r")
            array = np.load(path, allow_pickle=False)
        except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError) as error:
            problem = "is not a whole .npy file"
            if "object" in str(error):
                problem = "holds pickled objects, which are not safe to load"
            raise SimsearchError(f"{path} {problem}. Save a 2-D array of numbers with numpy.save.") from None
        if array.ndim == 1 and array.dtype.kind == "U":
            return Sheet({"text": RawColumn(array.tolist())}, len(array), str(path), form="texts")
        return from_array(array, str(path))

    def examples(self) -> dict[str, bytes]:
        file = io.BytesIO()
        np.save(file, np.eye(3))
        return {"corners.npy": file.getvalue()}
