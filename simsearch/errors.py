"""What goes wrong, said so that the user can fix it."""

import difflib
import importlib
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

in_shell: ContextVar[bool] = ContextVar("in_shell", default=False)
"""Set by the command line, whose users are told of flags where others are told of keywords."""
relayed_warnings: ContextVar[list[str] | None] = ContextVar("relayed_warnings", default=None)
"""Set while the work is for someone elsewhere: a service's caller, or the process that sent a cluster's task."""

# The flags whose Python keyword is not just the flag's own name.
_KEYWORDS = {"--id": "ids", "--type": "types", "--encoder": "encoders", "--set": "settings", "--out": "path"}


class SimsearchError(ValueError):
    """A mistake that the user can fix. The message names the cause, the place and the fix."""


class SimsearchWarning(UserWarning):
    """Something in the input that was worked around, and that the user should know of."""


class NoCollectionError(SimsearchError):
    """A folder that was to be opened does not exist, or holds no collection."""


class StaleError(SimsearchError):
    """The caller acted on a view of the collection that no longer holds."""


class StorageError(SimsearchError):
    """The disk, not the input, is at fault: it is full, read-only or locked, or a stored file is damaged."""


class DamagedFileError(StorageError):
    """A stored file is missing, or is not what was written."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.path} is damaged: {self.problem}. Restore it from a backup, or build again."


class UnusableIndexError(StorageError):
    """An index's bytes are as they were written, but its plugin has gone or no longer reads them."""


def warn(message: str) -> None:
    relayed = relayed_warnings.get()
    if relayed is None:
        warnings.warn(message, SimsearchWarning, stacklevel=3)
    else:
        relayed.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Within this, simsearch's warnings go to the list. Unlike `warnings.catch_warnings`, it spares other threads."""
    collected: list[str] = []
    token = relayed_warnings.set(collected)
    try:
        yield collected
    finally:
        relayed_warnings.reset(token)


def option(flag: str, value: object = None) -> str:
    """An option as this user would write it, ready to paste.

    option("--type", {"Unit price": "number"}) is `--type 'Unit price=number'` in the shell, and
    `types={'Unit price': 'number'}` in Python. A switch has the value True. With no value, the option is only named.
    """
    if in_shell.get():
        return _as_flag(flag, value)
    if flag.startswith("--no-"):
        return f"{flag.removeprefix('--no-')}=False"
    keyword = _KEYWORDS.get(flag, flag.lstrip("-").replace("-", "_"))
    if value is None:
        return f"{keyword}="
    return f"{keyword}={value!r}"


def _as_flag(flag: str, value: object) -> str:
    if value is None or value is True:
        return flag
    if isinstance(value, Mapping):
        return " ".join(_as_flag(flag, f"{name}={each}") for name, each in value.items())
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return f"{flag} {shlex.quote(str(value))}"


def listed(names: Iterable[object], most: int = 20) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in names]
    if len(shown) <= most:
        return ", ".join(shown)
    return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"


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
            f'In your clone of simsearch, run: pip install ".[{extra}]"'
        ) from None
