"""The checks on a reader."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simsearch.tables import read_dataset, records
from simsearch.tables.formats.opening import choose_reader, read_with
from simsearch.testing.subjects import expect


@dataclass
class ClaimSubject:
    """A reader's claim on names of files. It needs no example."""

    plugin: Any

    def check_suffixes(self) -> None:
        for suffix in self.plugin.suffixes:
            chosen = choose_reader(Path(f"example{suffix}"))
            expect(chosen is type(self.plugin), f"Files that end in {suffix} go to {chosen.__name__} and not to it.")


class ReaderSubject(ClaimSubject):
    """A reader, and one of its example files."""

    def __init__(self, plugin: Any, name: str, content: bytes) -> None:
        super().__init__(plugin)
        self.name = Path(name).name
        self.content = content

    @contextmanager
    def file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self.name)
            path.write_bytes(self.content)
            yield path

    def rows(self, path: Path) -> object:
        dataset = read_dataset(read_with(self.plugin, path, Path(self.name)))
        ids = None if dataset.ids is None else dataset.ids.tolist()
        return ids, records(dataset.table, dataset.schema)

    def check_form(self) -> None:
        with self.file() as path:
            expect(
                choose_reader(path) is type(self.plugin),
                f"Its example {self.name} has none of its suffixes or signatures.",
            )
            self.rows(path)

    def check_repeat(self) -> None:
        with self.file() as path:
            first = self.rows(path)
            expect(path.read_bytes() == self.content, f"It changed {self.name}.")
            expect(self.rows(path) == first, f"It read {self.name} twice, and the rows differ.")
