"""`simsearch build`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import simsearch
from simsearch.cli.info import show_collection
from simsearch.cli.options import (
    Cluster,
    Columns,
    Compare,
    Data,
    Force,
    IdColumn,
    Json,
    Queries,
    Seed,
    Settings,
    Types,
    split_columns,
)
from simsearch.cli.reading import reads
from simsearch.cli.stored import after_storing
from simsearch.registry.settings import parse_assignments


@reads("data")
def build(
    data: Data,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The new folder; by default, indexes/<DATA's name>.")
    ] = None,
    label: Annotated[str | None, Option(metavar="COL", help="Each row's class, tags or quantity.")] = None,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Judged pairs: id_a, id_b and perhaps label (1 or 0) or grade.")
    ] = None,
    queries: Queries = None,
    id_column: IdColumn = None,
    columns: Columns = None,
    types: Types = None,
    encoders: Annotated[
        list[str] | None, Option("--encoder", metavar="COLS=NAME", help="Encode columns with a plugin.")
    ] = None,
    learner: Annotated[
        str,
        Option(metavar="NAME", help="auto, none, or another that `simsearch plugins` lists."),
    ] = "auto",
    similarity: Annotated[
        str | None, Option(metavar="NAME", help="The landmarks' similarity, or with --learner none the ranking itself.")
    ] = None,
    text_model: Annotated[
        str | None, Option(metavar="NAME", help="An ONNX sentence encoder: a Hugging Face name or a folder.")
    ] = None,
    index: Annotated[
        str, Option(metavar="NAME", help="auto, flat, or another that `simsearch plugins` lists.")
    ] = "auto",
    settings: Settings = None,
    seed: Seed = 0,
    force: Force = False,
    shards: Annotated[
        int | None, Option(metavar="N", help="Index in N parts. Parquet is then read a part at a time.")
    ] = None,
    cluster: Cluster = None,
    task: Annotated[
        str | None, Option(metavar="classify|tags|regress", help="What the label is; by default, inferred.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows that share this value on one side of every split.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Hold out the rows that are latest by this.")] = None,
    compare: Compare = None,
    as_json: Json = False,
) -> None:
    """Learn a similarity from a table or a folder of files, and index its rows."""
    out = out or Path("indexes", Path(Path(data).absolute().name.removesuffix(".gz")).stem)
    collection = simsearch.Collection.build(
        data,
        label=label,
        pairs=pairs,
        queries=queries,
        ids=id_column,
        columns=split_columns(columns),
        types=parse_assignments(types or [], "--type"),
        encoders=parse_assignments(encoders or [], "--encoder"),
        learner=learner,
        similarity=similarity,
        text_model=text_model,
        index=index,
        settings=parse_assignments(settings or []),
        seed=seed,
        path=out,
        force=force,
        shards=shards,
        cluster=cluster,
        task=task,
        group=group,
        time=time,
        compare=parse_assignments(compare or [], "--compare"),
    )
    collection.close()
    with after_storing():
        show_collection(collection.info(thorough=False) | {"path": str(out)}, as_json)
