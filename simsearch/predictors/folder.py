"""A model's folder. It holds one file: a line with the format and a checksum, then the stored value."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from simsearch.errors import DamagedFileError, SimsearchError, StorageError, option
from simsearch.files import replacing
from simsearch.serialization import FORMAT, check_format, dumps, loads

FILE = "model.simsearch"
_HEADER = 128  # bytes, which keeps the arrays aligned


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether the folder holds a model made by `fit`."""
    return os.path.isfile(Path(path, FILE))  # noqa: PTH113 (Path.is_file raises on a folder that cannot be read)


def check_target(folder: Path, force: bool) -> None:
    """Refuse a place that is taken. Unfinished writes of our own do not count."""
    if is_model(folder):
        if not force:
            raise SimsearchError(
                f"{folder} already holds a model. "
                f"Give {option('--force', True)} to replace it, or choose another folder."
            )
        return
    try:
        taken = any(not entry.name.startswith(f".{FILE}.") for entry in folder.iterdir())
    except FileNotFoundError:
        taken = False
    except OSError:
        taken = True
    if taken:
        raise SimsearchError(f"{folder} is in use and is not a model, so it is left alone. Choose another folder.")


def write(value: object, folder: Path, force: bool) -> None:
    check_target(folder, force)
    body = dumps(value)
    header = f"simsearch model {FORMAT} {hashlib.sha256(body).hexdigest()}".ljust(_HEADER - 1) + "\n"
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / FILE) as file:
            file.writelines([header.encode(), body])
    except BaseException as error:
        for each in new_folders:
            with contextlib.suppress(OSError):
                each.rmdir()
        if isinstance(error, OSError):
            raise StorageError(f"{folder} cannot be made ({error.strerror}). Choose another folder.") from None
        raise


def read(folder: Path) -> object:
    if not is_model(folder):
        raise SimsearchError(f"There is no model in {folder}. Give the folder that `simsearch fit --out` wrote.")
    path = folder / FILE
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER)
            body = file.read()
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    found = re.match(rb"simsearch model (\d+) (\w*)", header)
    if found is None:
        raise DamagedFileError(path, "it does not begin as a model does")
    check_format(int(found[1]), folder)
    if hashlib.sha256(body).hexdigest().encode() != found[2]:
        raise DamagedFileError(path, "its checksum does not match")
    return loads(body)
