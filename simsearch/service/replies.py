"""Runs a request's work, and writes its reply with the model that answered and the warnings that arose."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from simsearch import progress
from simsearch.collection import Collection
from simsearch.collection.results import Result
from simsearch.collection.serving import live_model
from simsearch.errors import collecting_warnings
from simsearch.service.bodies import Limits
from simsearch.tables.paths import refusing_paths

Lines = Iterable[dict[str, Any]]


class Answer(NamedTuple):
    lines: list[bytes]
    model: int
    warnings: list[str]

    def encoded(self) -> bytes:
        lines = b",".join(self.lines)
        return b'{"results":[%b],"model":%d,"warnings":%b}' % (lines, self.model, _json(self.warnings))


def results(items: Collection, limits: Limits, work: Callable[[], Result | Lines]) -> Answer:
    """`work` changes nothing, and is run again if the model is switched meanwhile: either might have answered."""
    while True:
        model = live_model(items)
        with refusing_paths(), collecting_warnings() as warnings:
            found = work()
            lines = _encode_lines(found.to_dicts() if isinstance(found, Result) else found, limits)
        if live_model(items) == model:
            return Answer(lines, model, _for_the_caller(warnings, items))


def facts(items: Collection, work: Callable[[], dict[str, Any]]) -> bytes:
    """A reply without results. It has `warnings` only if there are any."""
    with refusing_paths(), collecting_warnings() as warnings:
        reply = work()
    if shown := _for_the_caller(warnings, items):
        reply = reply | {"warnings": shown}
    return _json(reply)


def _for_the_caller(warnings: Sequence[str], items: Collection) -> list[str]:
    """Each warning once. One about the collection's files goes to the log instead."""
    shown = []
    for message in dict.fromkeys(warnings):
        if items.path is not None and str(items.path) in message:
            progress.logger.warning("%s", message)
        else:
            shown.append(message)
    return shown


def _encode_lines(lines: Lines, limits: Limits) -> list[bytes]:
    """Line by line, so that a long reply is refused early, and does not hold the interpreter's lock throughout."""
    encoded = []
    size = 0
    for line in lines:
        encoded.append(_json(line))
        size += len(encoded[-1])
        limits.check_reply(size)
    return encoded


def _json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")
