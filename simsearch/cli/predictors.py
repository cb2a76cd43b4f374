"""Commands that predict with any similarity, without a collection."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import cell, emit, say, show_facts, show_table
from simsearch.errors import listed
from simsearch.registry.settings import parse_assignments

_MOST_LISTED = 12
_SHOWN_GAMMAS = (0, 0.001, 0.01, 0.0316, 0.1, 0.316)

LabelKind = Annotated[str, Option(metavar="classify|regress|ordinal|rank", help="What kind of thing the label is.")]
Label = Annotated[str, Option(metavar="COL", help="The column to predict.")]
Group = Annotated[str | None, Option(metavar="COL", help="The query when ranking; rows to hold out together.")]


@options.reads("data")
def fit(
    data: options.Data,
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
    id_column: options.IdColumn = None,
    columns: options.Columns = None,
    types: options.Types = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as landmarks=500 or sparse=100; repeats.")
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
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
        settings=parse_assignments(settings),
        **options.column_options(id_column, columns, types),
    )
    show_model_facts(model.info(), as_json)


def show_model_facts(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        emit(facts)
    else:
        show_facts({name: _brief(value) for name, value in facts.items() if name != "metric"})


def _brief(value: object) -> object:
    """A list or a dict as one line."""
    if isinstance(value, dict):
        value = [f"{key}={cell(item)}" for key, item in value.items()]
    if isinstance(value, list):
        return listed(value, _MOST_LISTED)
    return value


@options.reads("data")
def goodness(
    data: options.Data,
    label: Label,
    similarity: Annotated[list[str], Option(metavar="NAME", help="A similarity, or a collection's folder; repeats.")],
    task: LabelKind = "classify",
    group: Group = None,
    id_column: options.IdColumn = None,
    columns: options.Columns = None,
    types: options.Types = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also plot the curves, as one page.")] = None,
    as_json: options.Json = False,
) -> None:
    """Say which similarity suits the labels, and how well."""
    shared = options.column_options(id_column, columns, types)
    shared["settings"] = parse_assignments(settings)
    reports = simsearch.goodness(
        data, label=label, similarities=similarity, task=task, group=group, seed=seed, html=html, **shared
    )
    if as_json:
        for report in reports:
            emit(report)
        return
    for report in reports:
        _show_goodness(report)
    best = next(report for report in reports if report["best"])
    say(
        f"Use {best['similarity']}: its error ({best['measure']}) is the lowest, "
        f"{cell(best['error'])} on {best['heldout_rows']:,} held-out rows."
    )


def _show_goodness(report: dict[str, Any]) -> None:
    psd = "PSD" if report["psd"] else "not PSD"
    say(f"{report['similarity']}: {psd} on this data ({_brief(report['settings'])})")
    if "curve" in report:
        _show_margins(report)
    else:
        _show_curve(report["bound_curve"][::2], "bound", "weight bound B", report["measure"])
    _show_curve(report["landmark_curve"], "landmarks", "landmarks", report["measure"])
    say()


def _show_margins(report: dict[str, Any]) -> None:
    _show_rows(
        {
            "γ": _SHOWN_GAMMAS,
            "ε, plain weights": _shown_epsilons(report["plain_curve"]),
            "ε, learned weights": _shown_epsilons(report["curve"]),
        }
    )
    if not report["gamma"]:
        say("  It leaves no margin to speak of, so theory gives no landmark count; measured:")
        return
    say(
        f"  It is (ε={report['epsilon']:.3f}, γ={report['gamma']:g})-good. "
        f"Theory asks for landmarks of the order of {report['suggested_landmarks']:,}; measured:"
    )


def _shown_epsilons(curve: list[dict[str, float]]) -> list[float]:
    return [round(point["epsilon"], 3) for point in curve if point["gamma"] in _SHOWN_GAMMAS]


def _show_curve(curve: list[dict[str, float]], key: str, name: str, measure: str) -> None:
    _show_rows({name: [point[key] for point in curve], measure: [point["error"] for point in curve]})


def _show_rows(rows: dict[str, Sequence[float]]) -> None:
    lines = [[f"  {name:18}", *values] for name, values in rows.items()]
    show_table([""] * len(lines[0]), lines)
