"""What goes wrong, said so that the user can mend it."""

import difflib
import importlib
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType


class SimsearchError(ValueError):
    """A mistake that the user can mend. The message names the cause, the place and the fix."""


class SimsearchWarning(UserWarning):
    """Something in the input that was worked around, and that the user should know of."""


class StorageError(SimsearchError):
    """The disk, not the input, is at fault: it is full, read-only or locked, or a stored file is damaged."""


class DamagedFileError(StorageError):
    """A stored file is missing, or is not what was written."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return f"{self.path} is damaged: {self.problem}. Restore it from a backup, or build again."


def warn(message: str) -> None:
    warnings.warn(message, SimsearchWarning, stacklevel=3)


def listed(names: Iterable[object], most: int = 20) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def unknown(what: str, name: object, known: Iterable[str]) -> SimsearchError:
    """The error for a name that is not one of `known`."""
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return SimsearchError(f"There is no {what} {name!r}.{hint} Choose from: {listed(known, 40) or '(none)'}.")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SimsearchError(
            f"This needs {module}, which could not be imported ({error}). "
            f'Install it with: pip install "simsearch[{extra}]"'
        ) from None
