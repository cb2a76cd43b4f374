"""Several mistakes in one error, so that a file is not mended one run at a time."""

from types import TracebackType

from simsearch.errors import SimsearchError

_MOST_SHOWN = 10


class Problems:
    """Each `with problems:` block may fail. Nothing that one has made may be used before `report`."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if type(error) is not SimsearchError:
            return False
        self.messages.append(str(error))
        return True

    def report(self) -> None:
        lines = self.messages[:_MOST_SHOWN]
        if len(self.messages) > _MOST_SHOWN:
            lines.append(f"{len(self.messages) - _MOST_SHOWN:,} more columns have problems.")
        if lines:
            raise SimsearchError("\n".join(lines))
