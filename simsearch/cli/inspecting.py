"""Commands that look at a collection, or take something out of it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli import models
from simsearch.cli.building import show_collection
from simsearch.cli.options import Cluster, Folder, Json, Queries
from simsearch.cli.output import emit, say, show_facts, show_table
from simsearch.errors import SimsearchError

_MOST_WEIGHTS = 15


def _is_model(folder: Path) -> bool:
    from simsearch.predictors.storage import is_model

    return is_model(folder)


def evaluate(
    folder: Folder,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Labelled rows; by default, those held out of training.")
    ] = None,
    pairs: Annotated[Path | None, Option(metavar="FILE", help="Judged pairs to evaluate on instead.")] = None,
    queries: Queries = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many hits are judged.")] = 10,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a report, as one page.")] = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure a collection beside plain, or a fitted model."""
    if _is_model(folder):
        if file is None or pairs or queries or html or cluster:
            raise SimsearchError(f"{folder} is a fitted model, which is evaluated on a labelled FILE and nothing else.")
        return models.evaluate_model(folder, file, as_json)
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        report = collection.evaluate(file, pairs=pairs, queries=queries, k=k, html=html)
    return emit(report) if as_json else show_evaluation(report)


def show_evaluation(report: dict[str, Any]) -> None:
    learned, baseline = report["learned"], report["baseline"]
    what = f"{report['queries']:,} queries" if "queries" in report else f"{report['pairs']:,} pairs"
    rows = [
        (name.replace("_", " "), f"{baseline[name]:.3f}" if name in baseline else "", f"{value:.3f}")
        for name, value in learned.items()
        if isinstance(value, float)
    ]
    for theirs, ours in list(zip(baseline.get("coverage", ()), learned.get("coverage", ()), strict=True))[1:]:
        rows.append(
            (f"accuracy on the surest {ours['coverage']:.0%}", f"{theirs['accuracy']:.3f}", f"{ours['accuracy']:.3f}")
        )
    show_table([what, "plain", "learned"], [*rows, ("index recall", "1.000", f"{report['index_recall']:.3f}")])
    if report.get("held_out"):
        say(
            "\nThese rows were held out of training, but the vote was tuned on them. "
            "Give a FILE for an unbiased accuracy."
        )


def info(folder: Folder, as_json: Json = False) -> None:
    """Describe a collection or a fitted model, and verify its files."""
    if _is_model(folder):
        return models.describe_model(folder, as_json)
    facts = simsearch.Collection.open(folder).info()
    show_collection(facts, as_json)
    if not as_json and len(facts["weights"]) > 1:
        weights = sorted(facts["weights"].items(), key=lambda pair: -pair[1])
        rows = [
            (name, facts["columns"][name], f"{share:6.1%}", "#" * round(30 * share / (weights[0][1] or 1)))
            for name, share in weights
        ]
        say()
        show_table(["column", "type", "counts", ""], rows[:_MOST_WEIGHTS])
        if len(rows) > _MOST_WEIGHTS:
            say(f"and {len(rows) - _MOST_WEIGHTS} more; --json lists all")
    return None


def export(
    folder: Folder,
    format: Annotated[str, Option(metavar="NAME", help="matrix, vectors, faiss or pgvector.", show_default=False)],
    out: Annotated[
        str, Option(metavar="TARGET", help="The file to write, or postgresql://USER@HOST/DATABASE.", show_default=False)
    ],
    table: Annotated[str | None, Option(metavar="NAME", help="pgvector's table; by default, items.")] = None,
    force: Annotated[bool, Option("--force", help="Replace that table if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Write out the matrix, the vectors, an index or an SQL table."""
    facts = simsearch.Collection.open(folder).export(format, out, table=table, force=force)
    (emit if as_json else show_facts)(facts)
