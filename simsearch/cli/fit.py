"""`simsearch fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli.options import Columns, Data, Force, IdColumn, Json, Seed, Types, split_columns
from simsearch.cli.output import cell, emit, show_facts
from simsearch.cli.reading import reads
from simsearch.errors import listed
from simsearch.registry.settings import parse_assignments

_MOST_LISTED = 12

LabelKind = Annotated[str, Option(metavar="classify|regress|ordinal|rank", help="What kind of thing the label is.")]
Label = Annotated[str, Option(metavar="COL", help="The column to predict.")]
Group = Annotated[str | None, Option(metavar="COL", help="The query when ranking; rows to hold out together.")]


@reads("data")
def fit(
    data: Data,
    task: LabelKind,
    label: Label,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the model to.")],
    group: Group = None,
    method: Annotated[str, Option(metavar="landmark|svm|smooth|nearest", help="The rule.")] = "landmark",
    similarity: Annotated[
        str | None, Option(metavar="NAME", help="A similarity, or a collection's folder; by default, chosen.")
    ] = None,
    landmarks_from: Annotated[
        Path | None, Option(metavar="FILE", help="Draw landmarks from this table, which needs no labels.")
    ] = None,
    id_column: IdColumn = None,
    columns: Columns = None,
    types: Types = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as landmarks=500 or sparse=100; repeats.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Learn to predict a class, a number, a level or a ranking."""
    model = simsearch.fit(
        data,
        task=task,
        label=label,
        group=group,
        method=method,
        similarity=similarity,
        landmarks_from=landmarks_from,
        seed=seed,
        path=out,
        force=force,
        **reading_options(id_column, columns, types, settings),
    )
    show_model_facts(model.info(), as_json)


def reading_options(
    ids: str | None, columns: str | None, types: list[str] | None, settings: list[str] | None
) -> dict[str, Any]:
    """The keywords that `fit` and `goodness` share."""
    return {
        "ids": ids,
        "columns": split_columns(columns),
        "types": parse_assignments(types or [], "--type"),
        "settings": parse_assignments(settings or []),
    }


def show_model_facts(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        emit(facts)
    else:
        show_facts({name: brief(value) for name, value in facts.items() if name != "metric"})


def brief(value: object) -> object:
    """A list or a dict as one line."""
    if isinstance(value, dict):
        value = [f"{key}={cell(item)}" for key, item in value.items()]
    if isinstance(value, list):
        return listed(value, _MOST_LISTED)
    return value
