"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Folder = Annotated[Path, Argument(metavar="DIR", help="The collection's folder.", show_default=False)]
Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, JSON Lines, .npy, .xlsx or .txt, or a folder of pictures or of text files.",
        show_default=False,
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV, for a spreadsheet.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; repeats. `plugins NAME` lists them.")
]
Seed = Annotated[int, Option(metavar="N", min=0, help="The source of all randomness.")]
Force = Annotated[bool, Option("--force", help="Replace what is already at --out.")]
Columns = Annotated[str | None, Option(metavar="A,B", help="The columns to compare; by default, all.")]
Types = Annotated[
    list[str] | None,
    Option("--type", metavar="COL=TYPE", help="Read it as number, category, text, date, tokens, vector or picture."),
]
Compare = Annotated[
    list[str] | None, Option(metavar="COL=SIMILARITY", help="A further way to compare a column when matching.")
]
IdColumn = Annotated[str | None, Option("--id", metavar="COL", help="The id column; by default, one named id.")]
Queries = Annotated[Path | None, Option(metavar="FILE", help="A second table, whose rows id_a names.")]
Cluster = Annotated[
    str | None, Option(metavar="local|ADDRESS", help="Work on a Dask cluster: a new local one, or your scheduler.")
]


def split_columns(columns: str | None) -> list[str] | None:
    return None if columns is None else [name.strip() for name in columns.split(",")]
