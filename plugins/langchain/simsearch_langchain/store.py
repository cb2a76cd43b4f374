"""The vector store.

A document is a row: its id, its `embedding`, its `text`, and its `metadata` as JSON. For filters, each key of the
metadata is also a column, `metadata.KEY`.
"""

import json
import os
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore
from langchain_core.vectorstores.utils import maximal_marginal_relevance
from pydantic_core import to_jsonable_python

from simsearch import Collection, NoCollectionError, SimsearchError
from simsearch_langchain.filters import Filter, as_where

_PREFIX = "metadata."

Row = dict[str, Any]


class SimsearchVectorStore(VectorStore):
    """Documents, searched by the cosine of their embeddings. With `path`, every change is stored in that folder."""

    def __init__(self, embedding: Embeddings, path: str | os.PathLike[str] | None = None) -> None:
        self._embedding = embedding
        self._path = None if path is None else Path(path)
        self._collection: Collection | None = None
        self._creating = threading.Lock()

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """A store that holds these texts. It also takes `path`."""
        store = cls(embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @property
    def collection(self) -> Collection | None:
        """The collection beneath. None until the first document has shown how long an embedding is."""
        if self._collection is None and self._path is not None:
            with suppress(NoCollectionError):
                self._collection = _checked(Collection.open(self._path))
        return self._collection

    # Changes

    def add_documents(self, documents: list[Document], ids: Sequence[str | None] | None = None, **_: Any) -> list[str]:
        """Add documents, all or none. One whose id is known replaces the old document."""
        given = ids or [None] * len(documents)
        if len(given) != len(documents):
            raise SimsearchError(f"There are {len(given):,} ids for {len(documents):,} documents. Give one for each.")
        if not documents:
            return []
        names = [str(id or each.id or uuid.uuid4()) for id, each in zip(given, documents, strict=True)]
        latest = dict(zip(names, documents, strict=True))
        vectors = np.array(self._embedding.embed_documents([each.page_content for each in latest.values()]), np.float32)
        collection = self._created(vectors.shape[1])
        emptied = dict.fromkeys(_key_columns(collection))  # or a replaced document would keep its old keys
        rows = [emptied | _row(each, vector) for each, vector in zip(latest.values(), vectors, strict=True)]
        collection.add(rows, ids=list(latest))
        return names

    def delete(self, ids: list[str] | None = None, *, filter: Filter | None = None, **_: Any) -> bool:
        """Delete the documents with these ids, or those that pass a filter. An unknown id is passed over."""
        if ids is None and not filter:
            raise SimsearchError("Say what to delete: give ids, or a filter.")
        if (collection := self.collection) is not None:
            conditions = [] if ids is None else [{"id": list(ids)}]
            collection.remove(where=[*conditions, _where(collection, filter or {})])
        return True

    def _created(self, length: int) -> Collection:
        with self._creating:
            if self.collection is None:
                types = {"embedding": f"vector({length})", "text": "text", "metadata": "text"}
                try:
                    self._collection = Collection.build(
                        [], ids="id", columns=["embedding"], types=types, path=self._path
                    )
                except SimsearchError:
                    if self.collection is None:  # otherwise another process was first
                        raise
        assert self._collection is not None
        return self._collection

    # Questions

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """The documents that have these ids, in their order. An unknown id is passed over."""
        if (collection := self.collection) is None:
            return []
        found = {row["id"]: row for row in collection.select({"id": list(ids)}).fields}
        return [_document(found[id]) for id in map(str, ids) if id in found]

    def similarity_search(self, query: str, k: int = 4, filter: Filter | None = None, **kwargs: Any) -> list[Document]:
        """The k documents most like a text, among those that pass `filter`."""
        return self.similarity_search_by_vector(self._embedding.embed_query(query), k, filter, **kwargs)

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, filter: Filter | None = None, **kwargs: Any
    ) -> list[Document]:
        """The same for an embedding."""
        return [_document(row) for row, _ in self._nearest(embedding, k, filter, **kwargs)]

    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: Filter | None = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """The same with each document's cosine. Higher is more alike."""
        nearest = self._nearest(self._embedding.embed_query(query), k, filter, **kwargs)
        return [(_document(row), score) for row, score in nearest]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        """Of the `fetch_k` nearest documents, k that differ from each other: the more, the lower `lambda_mult` is."""
        embedding = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(embedding, k, fetch_k, lambda_mult, **kwargs)

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        """The same for an embedding."""
        rows = [row for row, _ in self._nearest(embedding, max(k, fetch_k), **kwargs)]
        chosen = maximal_marginal_relevance(np.array(embedding), [row["embedding"] for row in rows], lambda_mult, k)
        return [_document(rows[place]) for place in chosen]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda cosine: min(max(cosine, 0.0), 1.0)

    def _nearest(
        self, embedding: list[float], k: int, filter: Filter | None = None, **options: Any
    ) -> list[tuple[Row, float]]:
        if (collection := self.collection) is None:
            return []
        options.setdefault("min_score", options.pop("score_threshold", None))
        where = None if filter is None else _where(collection, filter)
        hits = collection.search(np.array([embedding], np.float32), k, where=where, **options)
        return list(zip(hits.fields[0], hits.scores[0].tolist(), strict=True))


def _checked(collection: Collection) -> Collection:
    facts = collection.info(thorough=False)
    if facts["columns"] != {"embedding": "vector"} or not facts["other_columns"].keys() >= {"text", "metadata"}:
        raise SimsearchError(
            f"{collection.path} was not made by a SimsearchVectorStore. Search it with a SimsearchRetriever."
        )
    return collection


def _key_columns(collection: Collection) -> list[str]:
    return [name for name in collection.info(thorough=False)["other_columns"] if name.startswith(_PREFIX)]


def _where(collection: Collection, filter: Filter) -> Filter:
    return as_where(filter, {name.removeprefix(_PREFIX): name for name in _key_columns(collection)}.get)


def _row(document: Document, vector: np.ndarray[Any, Any]) -> Row:
    metadata = to_jsonable_python(document.metadata, fallback=_from_numpy)
    keys = {_PREFIX + key: value for key, value in metadata.items() if not isinstance(value, dict)}
    return {"embedding": vector, "text": document.page_content, "metadata": json.dumps(metadata)} | keys


def _from_numpy(value: object) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise SimsearchError(f"Metadata is stored as JSON, which cannot hold a {type(value).__name__}. Convert it.")
    return value.tolist()


def _document(row: Row) -> Document:
    return Document(id=row["id"], page_content=row["text"] or "", metadata=json.loads(row["metadata"]))
