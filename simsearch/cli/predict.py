"""`simsearch predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simsearch
from simsearch.cli.classify import Among, Voters
from simsearch.cli.info import holds_predictor
from simsearch.cli.options import Cluster, Csv, Json
from simsearch.cli.output import print_result, show_table
from simsearch.cli.reading import reads
from simsearch.errors import SimsearchError

_Folder = Annotated[
    Path, Argument(metavar="DIR", help="A collection whose label is a quantity, or what fit wrote.", show_default=False)
]
_File = Annotated[Path, Argument(metavar="FILE", help="The rows to predict for.", show_default=False)]


@reads("file")
def predict(
    folder: _Folder,
    file: _File,
    k: Voters = None,
    where: Among = None,
    cluster: Cluster = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Estimate a quantity from comparable items, or apply a fitted model."""
    if holds_predictor(folder):
        if k is not None or where or cluster:
            raise SimsearchError(f"{folder} is a fitted model, with no items. Leave out -k, --where and --cluster.")
        _predict_with_predictor(folder, file, as_json, as_csv)
        return
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        estimates = collection.predict(file, k, where=where)
    if not print_result(estimates, as_json=as_json, as_csv=as_csv):
        keys = ("query", "prediction", "low", "high", "neighbors")
        rows = [[line[key] for key in keys] for line in estimates.to_dicts()]
        show_table(["query", "prediction", "90% from", "to", "comparables"], rows, cut=True)


def _predict_with_predictor(folder: Path, file: Path, as_json: bool, as_csv: bool) -> None:
    predictions = simsearch.Model.open(folder).predictions(file)
    if not print_result(predictions, as_json=as_json, as_csv=as_csv):
        show_table(["query", "prediction"], [(line["query"], line["prediction"]) for line in predictions.to_dicts()])
