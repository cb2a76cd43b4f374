"""`Collection.build`: checks the arguments, and opens the store and the rows. `building` does the work."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from simsearch.answers.calibration import LABEL_KINDS
from simsearch.errors import SimsearchError, unknown
from simsearch.model.trained import Options
from simsearch.storage.pairs import check_queries_have_pairs
from simsearch.storage.stores import FolderStore, MemoryStore, Store
from simsearch.tables import read_dataset
from simsearch.tables.arguments import PathLike, whole_number
from simsearch.tables.events import check_events_have_baskets
from simsearch.tables.formats.file import options_of, with_options

if TYPE_CHECKING:
    from simsearch.cluster.connection import Cluster


def build(
    data: Any,
    *,
    label: Any = None,
    pairs: Any = None,
    queries: Any = None,
    events: Any = None,
    by: str | None = None,
    ids: Any = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Any] | None = None,
    encoders: Mapping[str, str] | None = None,
    learner: str = "auto",
    similarity: str | None = None,
    text_model: PathLike | None = None,
    index: str = "auto",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    path: PathLike | None = None,
    force: bool = False,
    shards: int | None = None,
    cluster: Any = None,
    task: str | None = None,
    group: Any = None,
    time: Any = None,
    header: bool | None = None,
    skip: int | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    compare: Mapping[str, str] | None = None,
) -> "tuple[Store, Cluster | None]":
    """Learn a similarity from labels, pairs or events, and index the rows. Without `path`, it lives in memory.

    `label`, `ids`, `group` and `time` are a column's name or a sequence. `settings` is the command line's --set.
    `events` is a table with a row for each time that an item was chosen: its id, and its basket in the column `by`.
    With no rows, it starts empty, with the columns that `types` names, and `add` fills it.
    `task` says what the label is: "classify", "tags" or "regress". By default, it is inferred.
    Rows that share a `group` stay on one side of every split, and with `time` the latest are held out.
    `compare` gives the pair scorer a further similarity for a column, such as {"name": "jaccard"}.
    With `shards`, Parquet files are read a shard at a time. `cluster` is as in `open`, and builds them too.
    `header`, `skip`, `delimiter`, `sheet` and `encoding` say how to read a file, as in `File`.
    """
    from simsearch.building import construction
    from simsearch.training.on_events import check_reads_events
    from simsearch.training.plan import resolve

    data = with_options(data, skip=skip, delimiter=delimiter, sheet=sheet, encoding=encoding)
    check_queries_have_pairs(queries, pairs)
    check_events_have_baskets(events, by)
    if isinstance(queries, Iterator):
        queries = list(queries)  # they are read twice
    if cluster is not None and path is None:
        raise SimsearchError("A cluster's workers share a collection through its folder. Give a path.")
    if task not in (None, *LABEL_KINDS):
        raise unknown("task", task, LABEL_KINDS)
    if shards is not None:
        shards = whole_number("shards", shards, 1)
    options = Options(
        learner=learner,
        similarity=similarity,
        index=index,
        encoders=dict(encoders or {}),
        text_model=None if text_model is None else os.fspath(text_model),
        settings=dict(settings or {}),
        seed=whole_number("seed", seed, 0),
        task=task,
        compare=dict(compare or {}),
    )
    plan = resolve(options, new=True)
    if events is not None:
        check_reads_events(plan)
    reading: dict[str, Any] = {
        "label": label,
        "ids": ids,
        "columns": columns,
        "types": types,
        "also_in": queries,
        "group": group,
        "time": time,
        "header": options_of(data).get("header", header),
        "task": task,
    }
    store = MemoryStore() if path is None else FolderStore(path)

    with store.creating(force):
        workers = connect(cluster, shards)
        try:
            rows: construction.Rows
            if shards is None and cluster is None:
                rows = construction.WholeRows(store, store.own(read_dataset(data, **reading, may_be_empty=True)))
            else:
                from simsearch.building.sharding import ShardedRows

                rows = ShardedRows(store, workers, data, reading, shards, options.seed)
            construction.build(store, rows, pairs, queries, plan, events, by)
        except BaseException:
            if workers is not None:
                workers.close()  # local ones must stop before their files are swept
            raise
    return store, workers


def connect(cluster: Any, most_workers: int | None) -> "Cluster | None":
    if cluster is None:
        return None
    from simsearch.cluster.connection import Cluster

    return Cluster(cluster, most_workers)
