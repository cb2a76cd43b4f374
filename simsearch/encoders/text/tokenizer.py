"""A text model's tokenizer, under either interface of `tokenizers`.

Its 1.0 has a new one, but transformers, which the picture plugin installs, still asks for 0.23.
"""

from pathlib import Path
from types import ModuleType
from typing import Any


class Tokenizer:
    def __init__(self, library: ModuleType, path: Path) -> None:
        self._library = library
        self._path = str(path)
        self._compiled = None
        self._by_limit: dict[int | None, Any] = {}
        if hasattr(self._library.Tokenizer, "compile"):
            self._compiled = self._library.Tokenizer.from_file(self._path).compile()
        else:
            self._limited_to(None)  # so that a faulty file shows at once

    def ids(self, texts: list[str], *, special: bool = True, limit: int | None = None) -> list[list[int]]:
        """Each text's tokens, unpadded. With `special`, those that mark its start and end are among them."""
        if self._compiled is None:
            found = self._limited_to(limit).encode_batch(texts, add_special_tokens=special)
        else:
            truncation = None if limit is None else self._library.Truncation(limit)
            found = self._compiled.encode_batch(texts, add_special_tokens=special, padding=None, truncation=truncation)
        return [encoding.ids for encoding in found]

    def _limited_to(self, limit: int | None) -> Any:
        """Before 1.0 the limit is a tokenizer's own state, so threads can share only one that never changes."""
        if limit not in self._by_limit:
            tokenizer = self._library.Tokenizer.from_file(self._path)
            tokenizer.no_padding()
            if limit is None:
                tokenizer.no_truncation()
            else:
                tokenizer.enable_truncation(limit)
            self._by_limit[limit] = tokenizer
        return self._by_limit[limit]
