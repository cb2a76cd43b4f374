"""`simsearch goodness`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli.fit import Group, Label, LabelKind, brief, reading_options
from simsearch.cli.options import Columns, Data, IdColumn, Json, Seed, Settings, Types
from simsearch.cli.output import cell, emit, say, show_table
from simsearch.cli.reading import reads

_SHOWN_GAMMAS = (0, 0.001, 0.01, 0.0316, 0.1, 0.316)


@reads("data")
def goodness(
    data: Data,
    label: Label,
    similarity: Annotated[list[str], Option(metavar="NAME", help="A similarity, or a collection's folder; repeats.")],
    task: LabelKind = "classify",
    group: Group = None,
    id_column: IdColumn = None,
    columns: Columns = None,
    types: Types = None,
    settings: Settings = None,
    seed: Seed = 0,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also plot the curves, as one page.")] = None,
    as_json: Json = False,
) -> None:
    """Say which similarity suits the labels, and how well."""
    shared = reading_options(id_column, columns, types, settings)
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
    say(f"{report['similarity']}: {psd} on this data ({brief(report['settings'])})")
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
