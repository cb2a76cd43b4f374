"""`Collection`: its life from `open` to `close`, and the list of its verbs, which have files beside this one."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from simsearch.collection.arguments import PathLike
from simsearch.collection.audit import audit
from simsearch.collection.build import build, connect
from simsearch.collection.change import add
from simsearch.collection.classify import classify
from simsearch.collection.compare import compare
from simsearch.collection.dedupe import dedupe
from simsearch.collection.evaluate import evaluate
from simsearch.collection.export import export
from simsearch.collection.feedback import feedback, judgements, withdraw
from simsearch.collection.info import info
from simsearch.collection.match import match
from simsearch.collection.predict import predict
from simsearch.collection.remove import remove
from simsearch.collection.retrain import retrain, rollback
from simsearch.collection.search import recommend, search, similar_to, transform
from simsearch.collection.select import contains, count, get, select
from simsearch.collection.suggest import suggest
from simsearch.collection.thumbnails import thumbnails
from simsearch.collection.update import update
from simsearch.errors import DamagedFileError
from simsearch.search.pipeline import FanOut
from simsearch.serialization.pickling import reduced
from simsearch.storage.memory_store import as_stored
from simsearch.storage.parts import in_memory
from simsearch.storage.state import State
from simsearch.storage.stores import FolderStore, Store, store_from

if TYPE_CHECKING:
    from simsearch.cluster.connection import Cluster

_Result = TypeVar("_Result")
_REBUILDABLE = ("vectors-", "index-", "postings-")  # files that can be made again from the stored rows


class Collection:
    """Items, a learned similarity and an index. Make one with `build` or `open`.

    Rows and queries are a path, a 2-D array, a pandas, Polars or Arrow table, a list of dicts or a list of strings.
    Threads and processes may share a collection: a call sees one whole state, with all writes that ended before it.
    """

    build = classmethod(build)
    search = search
    similar_to = similar_to
    recommend = recommend
    transform = transform
    classify = classify
    predict = predict
    audit = audit
    compare = compare
    match = match
    dedupe = dedupe
    suggest = suggest
    get = get
    select = select
    count = count
    __contains__ = contains
    thumbnails = thumbnails
    info = info
    evaluate = evaluate
    add = add
    update = update
    remove = remove
    feedback = feedback
    judgements = judgements
    withdraw = withdraw
    retrain = retrain
    rollback = rollback
    export = export

    def __init__(self, store: Store, cluster: "Cluster | None" = None) -> None:
        self._store, self._cluster = store, cluster

    @classmethod
    def open(cls, path: PathLike, *, cluster: Any = None) -> "Collection":
        """With `cluster`, shards are searched on Dask: "local", a scheduler's address, or a `distributed.Client`."""
        store = FolderStore(path)
        store.state().ranker  # noqa: B018  (a damaged model or a missing plugin shows now, not at the first query)
        return cls(store, connect(cluster, len(store.state().sealed) or 1))

    def close(self) -> None:
        """Stop a local cluster, or leave yours, which runs on. Later calls work in this process."""
        cluster, self._cluster = self._cluster, None
        if cluster is not None:
            cluster.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A folder travels as its path. A cluster's connection cannot be copied."""
        if self.path is not None:
            return reduced(str(self.path), "Collection")
        from simsearch.collection.erasure import for_a_copy

        return reduced(as_stored(*for_a_copy(self._state(), self._store.feedback(), in_memory)), "Collection")

    @classmethod
    def _from_stored(cls, stored: Any) -> Self:
        return cls(store_from(stored))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a copy to a folder, without removed rows. This object stays what it was: `open` the copy to use it."""
        from simsearch.collection.erasure import for_a_copy

        target = FolderStore(path)
        if self.path is None or target.path.resolve() != self.path.resolve():
            with target.creating(force):
                self._read(lambda state: target.switch(*for_a_copy(state, self._store.feedback(), target.write_part)))

    @property
    def path(self) -> Path | None:
        """The collection's folder, or None if it is in memory."""
        return self._store.path

    def __len__(self) -> int:
        return self._state().live

    def __repr__(self) -> str:
        return (
            f"<Collection of {len(self):,} items, learner {self._state().trained.learner}, in {self.path or 'memory'}>"
        )

    @property
    def _fan_out(self) -> FanOut | None:
        if self._cluster is None or not isinstance(self._store, FolderStore):
            return None
        from simsearch.cluster.fan_out import fan_out

        return functools.partial(fan_out, self._cluster, self._store.parts)

    def _state(self) -> State:
        return self._store.state()

    def _read(self, use: Callable[[State], _Result]) -> _Result:
        """Run on the current state. If that meets a damaged file, rebuild it in memory, and run once more."""
        state = self._store.state()
        try:
            return use(state)
        except DamagedFileError as error:
            if not error.path.name.startswith(_REBUILDABLE):
                raise
        return use(self._store.repair(state))
