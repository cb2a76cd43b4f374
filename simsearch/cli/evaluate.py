"""`simsearch evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli.fit import show_model_facts
from simsearch.cli.info import holds_predictor
from simsearch.cli.options import Cluster, Folder, Json, Queries
from simsearch.cli.output import cell, emit, say, show_table
from simsearch.cli.reading import reads
from simsearch.errors import SimsearchError

_UNEVEN = 2  # classes are, when the largest has more than this many times the rows of the smallest
_MOST_CLASSES = 10
_IN_OWN_UNITS = ("rmse", "mae", "interval_width")
_TITLES = {"micro_f1": "micro F1", "macro_f1": "macro F1", "f1": "F1", "interval_coverage": "inside the 90% interval"}


@reads("file")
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
    if holds_predictor(folder):
        if file is None or pairs or queries or html or cluster:
            raise SimsearchError(f"{folder} is a fitted model, which is evaluated on a labelled FILE and nothing else.")
        show_model_facts(simsearch.Model.open(folder).evaluate(file), as_json)
        return
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        report = collection.evaluate(file, pairs=pairs, queries=queries, k=k, html=html)
    if as_json:
        emit(report)
    else:
        show_evaluation(report)


def show_evaluation(report: dict[str, Any]) -> None:
    learned = report["learned"]
    baseline = report["baseline"]
    names = [name for name, value in learned.items() if isinstance(value, float)]
    if "exact_match" in names:
        names.remove("accuracy")  # the same figure
    rows = [
        (_TITLES.get(name, name.replace("_", " ")), _figure(name, baseline.get(name)), _figure(name, learned[name]))
        for name in names
    ]
    for theirs, ours in zip(baseline.get("coverage", ()), learned.get("coverage", ()), strict=True):
        if ours["coverage"] < 1:
            title = f"accuracy on the surest {ours['coverage']:.0%}"
            rows.append((title, f"{theirs['accuracy']:.3f}", f"{ours['accuracy']:.3f}"))
    rows.append(("index recall", "1.000", f"{report['index_recall']:.3f}"))
    judged = f"{report['queries']:,} queries" if "queries" in report else f"{report['pairs']:,} pairs"
    show_table([judged, "plain", "learned"], rows)

    counts = report.get("class_counts")
    if counts and max(counts.values()) > _UNEVEN * min(counts.values()):
        _show_recalls(counts, baseline["class_recall"], learned["class_recall"])
    if report.get("presumed"):
        say(
            f"\nOnly matches were given, so precision and F1 take {report['presumed']:,} other candidates of their "
            "first rows for non-matches."
        )
    if report.get("held_out"):
        say(
            "\nThese rows were held out of training, but the answers were tuned on them. "
            "Give a FILE for unbiased figures."
        )


def _figure(name: str, value: float | None) -> str:
    if value is None or name in _IN_OWN_UNITS:
        return cell(value)
    return f"{value:.3f}"


def _show_recalls(counts: dict[str, int], plain: dict[str, float], learned: dict[str, float]) -> None:
    worst_first = sorted(counts, key=lambda label: learned[label])
    rows = [(label, counts[label], f"{plain[label]:.3f}", f"{learned[label]:.3f}") for label in worst_first]
    say()
    show_table(["recall of", "rows", "plain", "learned"], rows[:_MOST_CLASSES])
    if len(rows) > _MOST_CLASSES:
        say(f"and {len(rows) - _MOST_CLASSES:,} classes that are found as often or more; --json lists all")
