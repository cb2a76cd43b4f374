"""A line for each request and each write. A line holds no cell of a row, no query and no header."""

import asyncio
import functools
import json
import logging
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any

from simsearch import progress

access = logging.getLogger("simsearch.access")
writes = logging.getLogger("simsearch.writes")
server = logging.getLogger("simsearch.server")
access.addHandler(logging.NullHandler())  # or an application that has set up no logging would print each refusal

_MOST_IDS = 10
_FLUSH_SECONDS = 0.02


def _log(logger: logging.Logger, level: int, message: str, fields: dict[str, Any]) -> None:
    """Unlike `logger.log`, it spends no time on finding its caller."""
    if logger.isEnabledFor(level):
        record = logging.LogRecord(logger.name, level, "", 0, message, None, None)
        record.fields = fields
        logger.handle(record)


def log_request(method: str, route: str, status: int, seconds: float, model: int | None, client: str) -> None:
    level = logging.INFO if status < 400 else logging.WARNING if status < 500 else logging.ERROR
    ms = round(1000 * seconds, 1)
    fields = {"method": method, "route": route, "status": status, "ms": ms, "model": model, "client": client}
    _log(access, level, f"{method} {route} status={status} ms={ms} model={model or '-'} client={client}", fields)


def log_write(
    method: str, route: str, facts: Mapping[str, Any], ids: Sequence[object], model: int, client: str
) -> None:
    changes: dict[str, Any] = {name: value for name, value in facts.items() if isinstance(value, int)}
    if ids:
        changes["ids"] = list(map(str, ids[:_MOST_IDS]))
    changes["model"] = model
    in_words = " ".join(f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in changes.items())
    fields = {"method": method, "route": route, **changes, "client": client}
    _log(writes, logging.INFO, f"{method} {route} {in_words} client={client}", fields)


def log_failure(error: Exception) -> None:
    """Its kind and its place. Only the system's own messages are kept, since another may quote the request."""
    cause = f": {error}" if isinstance(error, OSError | MemoryError) else ""
    server.error("%s%s\n%s", type(error).__name__, cause, "".join(traceback.format_tb(error.__traceback__)).rstrip())


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = f"{_second(int(record.created))}.{int(record.msecs):03}Z"
        message = super().format(record) if record.exc_info else record.getMessage()
        if not self._as_json:
            return f"{moment} {record.levelname} {record.name} {message}"
        fields = getattr(record, "fields", {"message": message})
        return json.dumps({"time": moment, "level": record.levelname, "log": record.name, **fields})


@functools.lru_cache(1)
def _second(timestamp: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(timestamp))


class _Stderr(logging.Handler):
    """The event loop formats and writes its lines a few at a time, since doing so for each would slow the searches."""

    def __init__(self) -> None:
        super().__init__()
        self._records: list[logging.LogRecord] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._records.append(record)
        if record.name != access.name:
            self.flush()
        elif len(self._records) == 1:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)

    def flush(self) -> None:
        with self.lock or nullcontext(), suppress(OSError):  # a full disk or a closed pipe must not fail a request
            records, self._records = self._records, []
            sys.stderr.write("".join(f"{self.format(record)}\n" for record in records))


def log_to_stderr(*, as_json: bool, every_request: bool) -> None:
    """For a process that does nothing but serve."""
    handler = _Stderr()
    handler.setFormatter(_Lines(as_json))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    progress.logger.handlers.clear()
    progress.logger.setLevel(logging.WARNING)  # its notes would come with every request
    server.setLevel(logging.INFO)
    writes.setLevel(logging.INFO)
    access.setLevel(logging.INFO if every_request else logging.WARNING)
