"""The retriever, which asks a collection in its own way: by words, by a text model, or by what it has learned."""

import json
import os
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor
from pydantic import field_validator

from simsearch import Collection, refusing_paths

_OF_A_HIT = ("id", "score", "label", "line", "page", "heading")


class SimsearchRetriever(BaseRetriever):
    """The passages of a collection that best answer a text. Each has its item's id as `source`."""

    collection: Collection
    """A collection, or the path of its folder."""
    k: int = 4
    where: Any = None
    """A filter, as `Collection.search` takes it."""

    @field_validator("collection", mode="before")
    @classmethod
    def _opened(cls, collection: Any) -> Any:
        return Collection.open(collection) if isinstance(collection, str | os.PathLike) else collection

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **options: Any) -> list[Document]:
        """`options` are those of `Collection.search`."""
        facts = self.collection.info(thorough=False)
        defaults = {"k": self.k, "where": self.where, "passages": "text" in facts["columns"].values()}
        with refusing_paths():  # a chain's queries come from its users
            (found,) = self.collection.search([query], **defaults | options).to_dicts()
        return [_document(hit, facts) for hit in found["hits"]]

    async def _aget_relevant_documents(self, query: str, *, run_manager: Any, **options: Any) -> list[Document]:
        """The inherited one takes no options."""
        return await run_in_executor(None, self._get_relevant_documents, query, run_manager=None, **options)


def _document(hit: dict[str, Any], facts: dict[str, Any]) -> Document:
    types = facts["columns"] | facts["other_columns"]
    fields = {name: cell for name, cell in hit["fields"].items() if types.get(name) not in ("vector", "sparse")}
    texts = {name: str(fields[name]) for name, kind in facts["columns"].items() if kind == "text" and fields[name]}
    if not texts:
        content = json.dumps(fields, ensure_ascii=False)
    elif hit.get("passage") in (None, *map(str.strip, texts.values())):  # no text was long enough to be cut
        content = "\n".join(texts.values())
    else:
        content = hit["passage"]
        texts = {name: text for name, text in texts.items() if len(text) > len(content)}  # a title becomes metadata
    metadata = {"source": hit["id"]} | {key: hit[key] for key in _OF_A_HIT if hit.get(key) is not None}
    for name, cell in fields.items():
        if name not in texts:
            metadata[name if metadata.get(name, cell) == cell else f"fields.{name}"] = cell
    return Document(page_content=content, metadata=metadata)
