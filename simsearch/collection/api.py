"""`Collection`: its life from `open` to `close`, and the list of its verbs, which have files beside this one."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from simsearch.collection.audit import audit
from simsearch.collection.build import build, connect
from simsearch.collection.change import add, update
from simsearch.collection.classify import classify
from simsearch.collection.confirm import confirm, confirmed
from simsearch.collection.dedupe import dedupe
from simsearch.collection.evaluate import evaluate
from simsearch.collection.export import Snapshot, batches, export
from simsearch.collection.feedback import feedback, judgements, suggest, withdraw
from simsearch.collection.info import info
from simsearch.collection.match import compare, match
from simsearch.collection.predict import predict
from simsearch.collection.remove import remove
from simsearch.collection.retrain import retrain, rollback
from simsearch.collection.search import recommend, search, similar_to, transform
from simsearch.collection.select import contains, count, get, select, thumbnails
from simsearch.collection.sync import sync
from simsearch.errors import DamagedFileError, UnusableIndexError
from simsearch.protocols import Exporter
from simsearch.search.pipeline import FanOut
from simsearch.search.session import Session
from simsearch.serialization.pickling import reduced
from simsearch.storage.memory_store import as_stored
from simsearch.storage.parts import in_memory
from simsearch.storage.state import State
from simsearch.storage.stores import FolderStore, Store, store_from
from simsearch.tables.arguments import PathLike

if TYPE_CHECKING:
    from simsearch.cluster.connection import Cluster

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_REBUILDABLE = ("vectors-", "index-", "postings-")  # files that can be made again from the stored rows


def question(
    verb: Callable[Concatenate[Session, _Arguments], _Result],
) -> Callable[Concatenate["Collection", _Arguments], _Result]:
    """The verb as a method, on the current state. If it meets a damaged file, that is rebuilt in memory for a retry."""

    def method(self: "Collection", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        session = Session(self._store.state(), self._store, self._fan_out)
        try:
            return verb(session, *args, **kwargs)
        except (DamagedFileError, UnusableIndexError) as error:
            if isinstance(error, DamagedFileError) and not error.path.name.startswith(_REBUILDABLE):
                raise
            repaired = self._store.repair(session.state)
            if any(isinstance(each, Iterator) for each in (*args, *kwargs.values())):
                raise  # a retry would miss the rows that were already read
        return verb(session._replace(state=repaired), *args, **kwargs)

    _document_as(verb, method, skip=1)
    return method


def _write(
    verb: Callable[Concatenate[Store, _Arguments], _Result],
) -> Callable[Concatenate["Collection", _Arguments], _Result]:
    """The verb as a method. It gets no state, since only the one that it reads under the writer's lock is current."""

    def method(self: "Collection", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return verb(self._store, *args, **kwargs)

    _document_as(verb, method, skip=1)
    return method


def _constructor(
    verb: Callable[_Arguments, "tuple[Store, Cluster | None]"],
) -> Callable[Concatenate["type[Collection]", _Arguments], "Collection"]:
    def method(cls: "type[Collection]", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> "Collection":
        return cls(*verb(*args, **kwargs))

    _document_as(verb, method, skip=0)
    return method


def _document_as(verb: Callable[..., Any], method: Any, skip: int) -> None:
    """So that `help` shows the verb's docstring and its parameters, less the first `skip`."""
    own = inspect.signature(method)
    signature = inspect.signature(verb)
    receiver = inspect.Parameter(next(iter(own.parameters)), inspect.Parameter.POSITIONAL_OR_KEYWORD)
    functools.update_wrapper(method, verb)
    method.__signature__ = signature.replace(parameters=[receiver, *list(signature.parameters.values())[skip:]])
    if not skip:
        method.__signature__ = method.__signature__.replace(return_annotation=own.return_annotation)


@question
def _copy_to(session: Session, target: Store) -> None:
    from simsearch.building.erasure import for_a_copy

    target.switch(*for_a_copy(session.state, session.store.feedback(), target.write_part))


class Collection:
    """Items, a learned similarity and an index. Make one with `build` or `open`.

    Rows and queries are a path, a 2-D array, a pandas, Polars or Arrow table, a list of dicts or a list of strings.
    Threads and processes may share a collection: a call sees one whole state, with all writes that ended before it.
    """

    build = classmethod(_constructor(build))
    search = question(search)
    similar_to = question(similar_to)
    recommend = question(recommend)
    transform = question(transform)
    classify = question(classify)
    predict = question(predict)
    audit = question(audit)
    confirm = _write(confirm)
    confirmed = question(confirmed)
    compare = question(compare)
    match = question(match)
    dedupe = question(dedupe)
    suggest = question(suggest)
    get = question(get)
    select = question(select)
    count = question(count)
    __contains__ = question(contains)
    thumbnails = question(thumbnails)
    info = question(info)
    evaluate = question(evaluate)
    add = _write(add)
    update = _write(update)
    remove = _write(remove)
    sync = _write(sync)
    feedback = _write(feedback)
    judgements = question(judgements)
    withdraw = _write(withdraw)
    retrain = _write(retrain)
    rollback = _write(rollback)
    batches = question(batches)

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
        from simsearch.building.erasure import for_a_copy

        return reduced(as_stored(*for_a_copy(self._state(), self._store.feedback(), in_memory)), "Collection")

    @classmethod
    def _from_stored(cls, stored: Any) -> Self:
        return cls(store_from(stored))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a copy to a folder, without removed rows. This object stays what it was: `open` the copy to use it."""
        target = FolderStore(path)
        if self.path is None or target.path.resolve() != self.path.resolve():
            with target.creating(force):
                _copy_to(self, target)

    def export(
        self,
        format: str | Exporter,
        out: PathLike,
        *,
        table: str | None = None,
        force: bool = False,
        settings: Mapping[str, object] | None = None,
    ) -> dict[str, Any]:
        """Write the model's "matrix", the items' "vectors", a "faiss" index or a plugin's format. Returns the facts.

        For "pgvector", `out` is a connection string. Only `force` replaces a file or a table.
        """
        if table is not None:
            settings = {**(settings or {}), "table": table}
        return export(Collection(Snapshot(self._store)), format, os.fspath(out), settings or {}, force)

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
