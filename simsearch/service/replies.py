"""Runs a request's work, and writes its reply with the model that answered and the warnings that arose."""

import codecs
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fastapi import Response
from pydantic_core import to_json

from simsearch import progress
from simsearch.collection import Collection
from simsearch.collection.results import Result, csv_lines
from simsearch.collection.serving import live_model
from simsearch.errors import collecting_warnings
from simsearch.service import logs
from simsearch.service.bodies import Limits
from simsearch.tables.paths import refusing_paths

Lines = Iterable[dict[str, Any]]
Facts = dict[str, Any]

MODEL_HEADER = "Simsearch-Model"
CHANGED_MEANWHILE = "Somebody else has changed this meanwhile, so it was left as they have it."
FAILED = "The server could not use the collection. Its log says why."


class Answer(NamedTuple):
    lines: list[bytes]
    model: int
    warnings: list[str]

    def response(self) -> Response:
        lines = b",".join(self.lines)
        body = b'{"results":[%b],"model":%d,"warnings":%b}' % (lines, self.model, _json(self.warnings))
        return _response(body, self.model)


def results(items: Collection, limits: Limits, work: Callable[[], Result | Lines]) -> Answer:
    def encoded() -> list[bytes]:
        found = work()
        return _within(limits, map(_json, found.to_dicts() if isinstance(found, Result) else found))

    return Answer(*_of_one_model(items, encoded))


def csv(items: Collection, limits: Limits, work: Callable[[], Result]) -> Response:
    """What --csv prints, after the mark by which spreadsheets know UTF-8."""
    lines, model, _ = _of_one_model(
        items, lambda: _within(limits, (line.encode(errors="backslashreplace") for line in csv_lines(work())))
    )
    return _response(b"".join([codecs.BOM_UTF8, *lines]), model, "text/csv")


def _of_one_model(items: Collection, work: Callable[[], list[bytes]]) -> tuple[list[bytes], int, list[str]]:
    """`work` changes nothing, and is run again if the model is switched meanwhile: either might have answered."""
    while True:
        model = live_model(items)
        with refusing_paths(), collecting_warnings() as warnings:
            lines = work()
        if live_model(items) == model:
            return lines, model, for_the_caller(warnings, items)


def facts(items: Collection, work: Callable[[], Facts]) -> Response:
    """A reply without results. It has `warnings` only if there are any."""
    with refusing_paths(), collecting_warnings() as warnings:
        reply = work()
    if shown := for_the_caller(warnings, items):
        reply = reply | {"warnings": shown}
    return _response(_json(reply), live_model(items))


def for_the_caller(warnings: Sequence[str], items: Collection) -> list[str]:
    """Each warning once. One about the collection's files goes to the log instead."""
    shown = []
    for message in dict.fromkeys(warnings):
        if items.path is not None and str(items.path) in message:
            logs.server.warning("%s", message)
        else:
            shown.append(message)
    return shown


def _response(body: bytes, model: int, kind: str = "application/json") -> Response:
    return Response(body, headers={MODEL_HEADER: str(model)}, media_type=kind)


def _within(limits: Limits, lines: Iterable[bytes]) -> list[bytes]:
    """Line by line, so that a long reply is refused early, and can give way or be abandoned."""
    kept = []
    size = 0
    with progress.step("Writing the reply", quiet=True) as advance:
        for line in lines:
            kept.append(line)
            size += len(line)
            limits.check_reply(size)
            advance(1)
    return kept


def _json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")
