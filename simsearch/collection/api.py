"""`Collection`. Each method checks its input, takes one state, and hands both to the module that does the work."""

import contextlib
import functools
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from simsearch.arrays import Array
from simsearch.collection import changing
from simsearch.collection.answers import Classification, Comparison, Hits
from simsearch.collection.classifying import Ballot
from simsearch.collection.describing import describe
from simsearch.collection.pairs import resolve, threshold_of, with_kept
from simsearch.errors import DamagedFileError, SimsearchError, unknown
from simsearch.evaluation.trained import Options
from simsearch.storage import folding
from simsearch.storage.filters import Where, parse_where
from simsearch.storage.searching import FanOut, Request, search, search_around
from simsearch.storage.state import State
from simsearch.storage.stores import FolderStore, MemoryStore, Store
from simsearch.tables import read_dataset, read_like, read_queries

if TYPE_CHECKING:
    from simsearch.cluster.connection import Cluster

_Result = TypeVar("_Result")
_WHOLE = (int, np.integer)
_Path = str | os.PathLike[str]


class Collection:
    """Items, a learned similarity and an index. Make one with `build` or `open`.

    Rows and queries are a path, a 2-D array, a pandas, Polars or Arrow table, a list of dicts or a list of strings.
    Threads and processes may share a collection: a call sees one whole state, with all writes that ended before it.
    """

    def __init__(self, store: Store, cluster: "Cluster | None" = None) -> None:
        self._store, self._cluster = store, cluster

    @classmethod
    def build(
        cls,
        data: Any,
        *,
        label: Any = None,
        pairs: Any = None,
        queries: Any = None,
        ids: Any = None,
        columns: Sequence[str] | None = None,
        types: Mapping[str, Any] | None = None,
        encoders: Mapping[str, str] | None = None,
        learner: str = "auto",
        similarity: str | None = None,
        text_model: _Path | None = None,
        index: str = "auto",
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        path: _Path | None = None,
        force: bool = False,
        shards: int | None = None,
        cluster: Any = None,
    ) -> "Collection":
        """Learn a similarity from labels or pairs, and index the rows under it. Without `path`, it lives in memory.

        `label` and `ids` are a column's name or a sequence. `settings` is the command line's --set, as a dict.
        With `shards`, Parquet files are read a shard at a time. `cluster` is as in `open`, and builds them too.
        """
        from simsearch.collection import learning
        from simsearch.evaluation import training

        if queries is not None and pairs is None:
            raise SimsearchError("--queries is the table that pairs refer to. Give --pairs with it.")
        model = None if text_model is None else os.fspath(text_model)
        options = Options(
            learner, similarity, index, dict(encoders or {}), model, dict(settings or {}), _whole("seed", seed, 0)
        )
        plan, store = training.resolve(options), MemoryStore() if path is None else FolderStore(path)
        shards = None if shards is None else _whole("shards", shards, 1)
        if cluster is not None and path is None:
            raise SimsearchError("A cluster's workers share a collection through its folder. Give a path.")
        reading: dict[str, Any] = {"label": label, "ids": ids, "columns": columns, "types": types}
        collection, on_failure = cls(store, _connect(cluster, shards)), contextlib.ExitStack()
        on_failure.push(collection)
        with on_failure, store.creating(force), on_failure:  # local workers stop before their files are swept
            if shards is None and cluster is None:
                learning.build(store, store.own(read_dataset(data, also_in=queries, **reading)), pairs, queries, plan)
            else:
                from simsearch.collection.sharding import Build

                Build(store, plan, shards, collection._cluster).run(data, pairs, queries, **reading)
            on_failure.pop_all()
        return collection

    @classmethod
    def open(cls, path: _Path, *, cluster: Any = None) -> "Collection":
        """With `cluster`, shards are searched on Dask: "local", a scheduler's address, or a `distributed.Client`."""
        store = FolderStore(path)
        store.state().model  # noqa: B018  (a damaged model or a missing plugin shows now, not at the first query)
        return cls(store, _connect(cluster, len(store.state().sealed) or 1))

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
        return type(self), (self._store,)  # a connection cannot be copied to another process

    def save(self, path: _Path, *, force: bool = False) -> None:
        """Write a copy to a folder. This object stays what it was: use `open` to work on the copy."""
        target = FolderStore(path)
        if target.path != self.path:
            with target.creating(force):
                self._read(lambda state: target.switch(folding.fold(state, target.keep), self._store.feedback()))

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

    def search(self, queries: Any, k: int = 10, *, where: Where = None, exact: bool = False) -> Hits:
        """The k items most like each query. `where` is such as {"region": "north", "price": {"<": 20}}."""

        def run(state: State) -> Hits:
            schema = state.model.schema
            request = Request(_whole("k", k, 1), parse_where(where, schema), exact)
            table = state.model.view.keep(read_queries(queries, schema))
            return Hits(state, table, *search(state, table, request, self._fan_out))

        return self._read(run)

    def similar_to(self, ids: Any, k: int = 10, *, where: Where = None, exact: bool = False) -> Hits:
        """The k items most like each of some items, leaving that item out."""
        wanted = changing.as_ids(ids)

        def run(state: State) -> Hits:
            request = Request(_whole("k", k, 1), parse_where(where, state.model.schema), exact)
            table, scores, positions = search_around(state, state.require(wanted), request, self._fan_out)
            return Hits(state, table, scores, positions, state.ids(positions))

        return self._read(run) if len(wanted) else self.search([], k, where=where)

    def classify(
        self, queries: Any = None, k: int | None = None, *, ids: Any = None, abstain: float | None = None
    ) -> Classification:
        """Label queries, or the items with `ids`, by their neighbours' vote. Training chose the default k.

        With `abstain=0.05`, a query less familiar than all but 5% of held-out known items is unknown: labelled None.
        """
        if abstain is not None and not (isinstance(abstain, numbers.Real) and 0 <= abstain < 1):
            raise SimsearchError(f"abstain is a share from 0 up to 1, such as 0.05, and cannot be {abstain!r}.")
        return self._ballot(queries, ids, k).decide(abstain)

    def compare(self, pairs: Any, *, queries: Any = None) -> Comparison:
        """A score and a verdict for each pair of ids. With `queries`, a pair's first id names a row of that table."""
        state = self._state()
        found = resolve(pairs, queries, state.model.schema, state)
        if not len(found.second):
            return Comparison(np.zeros(0), 0.0)
        return Comparison(state.model.paired(found.first_rows(state), state.table(found.second)), threshold_of(state))

    def transform(self, queries: Any) -> Array:
        """The float32 vectors that the index is searched with."""
        model = self._state().model
        return model.embed(model.view.keep(read_queries(queries, model.schema))).vectors

    def get(self, ids: Any) -> list[dict[str, Any]]:
        """The stored row of each id."""
        state = self._state()
        return state.fields(state.require(changing.as_ids(ids)))

    def info(self, *, thorough: bool = True) -> dict[str, Any]:
        """What the collection holds, and how it was trained. `thorough` also verifies files and weighs columns."""
        return self._read(lambda state: describe(state, self._store.feedback(), thorough))

    def evaluate(
        self,
        data: Any = None,
        *,
        label: Any = None,
        pairs: Any = None,
        queries: Any = None,
        k: int = 10,
        html: _Path | None = None,
    ) -> dict[str, Any]:
        """Figures for the learned similarity and for plain: on labelled rows, on pairs, or else on held-out rows."""
        from simsearch.collection import evaluating
        from simsearch.report import check_target, write_evaluation

        if html is not None:
            check_target(Path(html))
        if (data is not None and pairs is not None) or (queries is not None and pairs is None):
            raise SimsearchError("Evaluate on either a labelled FILE or --pairs. --queries goes with --pairs.")
        k = _whole("k", k, 1)

        def run(state: State) -> dict[str, Any]:
            if not state.live:
                raise SimsearchError("The collection is empty, so there is nothing to evaluate. Add items first.")
            schema, fan_out = state.model.schema, self._fan_out
            if data is not None:
                found: Any = evaluating.on_labels(
                    state, read_like(data, schema, labels=label, stored=False), k, fan_out
                )
            elif pairs is not None:
                found = evaluating.on_pairs(state, resolve(pairs, queries, schema, state), k, fan_out)
            else:
                found = evaluating.on_held_out(state, self._store.feedback(), k, fan_out)
            if html is not None:
                write_evaluation(found, self.info(), Path(html))
            return found if isinstance(found, dict) else dict(found.report())

        return self._read(run)

    def add(self, rows: Any, ids: Any = None, *, label: Any = None) -> list[str]:
        """Insert rows, or replace the items that have their ids, all or none. Returns the ids."""
        return list(self._add(rows, ids, label)[0].tolist())

    def remove(self, ids: Any) -> None:
        """Remove items, all or none."""
        wanted = changing.as_ids(ids)
        with self._store.writing():
            changing.remove(self._store, wanted)

    def feedback(self, pairs: Any, *, queries: Any = None) -> int:
        """Store similar and different pairs for the next `retrain`. Returns their number."""
        with self._store.writing():
            state = self._state()
            found = resolve(pairs, queries, state.model.schema, state)
            if len(found.second):
                self._store.add_feedback(with_kept(found.as_feedback(), state.model))
        return len(found.second)

    def retrain(self, *, force: bool = False) -> dict[str, Any]:
        """Learn again from the labels and all feedback, and switch if that is no worse on held-out rows, or forced.

        Returns the collection's description, with `switched` and the `comparison`.
        """
        from simsearch.collection import learning

        outcome = learning.retrain(self._store, force)
        return self.info(thorough=False) | outcome

    def rollback(self) -> dict[str, Any]:
        """Go back to the previous model, keeping every item. A second rollback undoes the first."""
        with self._store.writing():
            state = self._state()
            if state.previous is None:
                raise SimsearchError("There is no previous model to go back to: no retrain has switched yet.")
            self._store.switch(folding.switch_model(state, state.previous, self._store.keep))
        return self.info(thorough=False)

    def export(self, format: str, out: _Path, *, table: str | None = None, force: bool = False) -> dict[str, Any]:
        """Write the model's "matrix", the items' "vectors", or a "faiss" index of them. Returns what was written.

        For "pgvector", `out` is a connection string. Its `table`, by default items, is replaced only if forced.
        """
        from simsearch.export.files import WRITERS
        from simsearch.export.postgres import is_dsn, write_pgvector

        if format == "pgvector":
            name = "items" if table is None else table
            return {"format": format} | self._read(lambda state: write_pgvector(state, os.fspath(out), name, force))
        if format not in WRITERS:
            raise unknown("export format", format, [*WRITERS, "pgvector"])
        if table is not None or is_dsn(os.fspath(out)):
            raise SimsearchError(f"A connection string and --table go with --format pgvector; {format} writes a file.")
        if self.path is not None and Path(out).resolve().is_relative_to(self.path.resolve()):
            raise SimsearchError(f"{out} is inside the collection's folder. Export to another place.")
        return {"format": format, "out": os.fspath(out)} | self._read(lambda state: WRITERS[format](state, Path(out)))

    @property
    def _fan_out(self) -> FanOut | None:
        if self._cluster is None or not isinstance(self._store, FolderStore):
            return None
        from simsearch.cluster.searching import fan_out

        return functools.partial(fan_out, self._cluster, self._store.parts)

    def _state(self) -> State:
        return self._store.state()

    def _add(self, rows: Any, ids: Any, label: Any) -> tuple[Array, int]:
        model = self._state().model
        dataset = self._store.own(read_like(rows, model.schema, ids=ids, labels=label))
        with self._store.writing():
            return changing.add(self._store, dataset)

    def _ballot(self, queries: Any, ids: Any, k: int | None) -> Ballot:
        if (queries is None) == (ids is None):
            raise SimsearchError("Give either queries or ids to classify.")
        k, wanted = None if k is None else _whole("k", k, 1), None if ids is None else changing.as_ids(ids)

        def run(state: State) -> Ballot:
            by_id = wanted is not None and len(wanted)
            asked = (
                state.require(wanted)
                if wanted is not None and by_id
                else read_queries([] if queries is None else queries, state.model.schema)
            )
            return Ballot.gather(state, asked, k, self._fan_out)

        return self._read(run)

    def _read(self, use: Callable[[State], _Result]) -> _Result:
        """Run on the current state. If that meets a damaged file, rebuild what can be, and run once more."""
        state = self._store.state()
        try:
            return use(state)
        except DamagedFileError as error:
            if not error.path.name.startswith(("vectors-", "index-")):
                raise
        return use(self._store.repair(state))


def _connect(cluster: Any, most_workers: int | None) -> "Cluster | None":
    if cluster is None:
        return None
    from simsearch.cluster.connection import Cluster

    return Cluster(cluster, most_workers)


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, _WHOLE) or isinstance(value, bool) or value < least:
        raise SimsearchError(f"{name} must be a whole number of at least {least}, and cannot be {value!r}.")
    return int(value)
