"""The checks on re-rankers, exporters and commands, which work on a collection and are not part of one."""

import copy
import inspect
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import typer

from simsearch.collection import Collection
from simsearch.errors import SimsearchError, collecting_warnings
from simsearch.numeric.arrays import Array
from simsearch.testing.subjects import Failed, expect, expect_close


def _expect_signature(method: Any, *arguments: str) -> None:
    try:
        inspect.signature(method).bind(*arguments)
    except TypeError:
        raise Failed(f"Its method must take (self, {', '.join(arguments)}).") from None


@dataclass
class DepthSubject:
    """A re-ranker with no examples. It is not called, since it may need any columns."""

    plugin: Any

    def check_signature(self) -> None:
        _expect_signature(self.plugin.rescore, "query", "items", "scores")

    def check_depth(self) -> None:
        depth = getattr(self.plugin, "depth", 1)
        expect(type(depth) is int and depth >= 1, "depth must be a whole number, at least 1.")


class RerankerSubject(DepthSubject):
    """A re-ranker with its example rows, of which the first is the query."""

    def __init__(self, plugin: Any) -> None:
        super().__init__(plugin)
        self.rows = list(plugin.examples())
        expect(len(self.rows) >= 3, "examples() must give at least 3 rows: a query, and then items.")

    def rescore(self, rows: list[dict[str, Any]]) -> Array:
        query, *items = copy.deepcopy(rows)
        return np.asarray(self.plugin.rescore(query, items, np.linspace(1, 0, len(items))), float)

    def check_shape(self) -> None:
        for count in (1, len(self.rows) - 1):
            shape = self.rescore(self.rows[: count + 1]).shape
            expect(shape == (count,), f"It returned shape {shape} where {(count,)} was expected.")

    def check_finite(self) -> None:
        for rows in (self.rows[:2], self.rows):
            expect(np.isfinite(self.rescore(rows)).all(), "It returned None, NaN or infinity. There may be one item.")

    def check_repeat(self) -> None:
        expect_close(self.rescore(self.rows), self.rescore(self.rows), "The same rows got different scores")


@dataclass
class RemoteSubject:
    """An exporter that writes to a server. It is not called."""

    plugin: Any

    def check_signature(self) -> None:
        _expect_signature(self.plugin.export, "collection", "out")


class ExporterSubject(RemoteSubject):
    """An exporter of files, on a small collection that has an empty cell, an unlabelled item and a removed one."""

    def export(self, emptied: bool) -> list[Path]:
        """The files that it wrote."""
        with tempfile.TemporaryDirectory() as folder, collecting_warnings():
            if hasattr(self.plugin, "examples"):
                items = Collection.build(self.plugin.examples(), learner="none")
            else:
                rows = [{"id": f"é {row}", "x": row / 2, "y": row % 3 or None} for row in range(9)]
                items = Collection.build(rows, label=[*"abababab", None], learner="none")
            items.remove(items.select(limit=None if emptied else 1).ids)
            items.export(self.plugin, Path(folder, "example"))
            return list(Path(folder).iterdir())

    def check_form(self) -> None:
        expect(self.export(emptied=False), "It wrote no file. One that writes to a server sets remote = True.")

    def check_empty(self) -> None:
        try:
            self.export(emptied=True)
        except SimsearchError as error:
            if error.__cause__ is not None:  # it crashed, where it might have refused
                raise


@dataclass
class CommandSubject:
    function: Any

    def check_form(self) -> None:
        alone = typer.Typer()
        alone.command()(self.function)
        typer.main.get_command(alone)

    def check_help(self) -> None:
        expect(inspect.getdoc(self.function), "It has no docstring, so --help says nothing of it.")
