"""The commands that learn with any similarity: fit, predict and goodness."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simsearch.cli.options import Columns, Data, Force, IdColumn, Json, Seed, Settings, Types, split_columns
from simsearch.cli.output import cell, emit, say, show_facts, show_table
from simsearch.errors import SimsearchError, listed

Task = Annotated[str, Option(metavar="classify|regress|ordinal|rank", help="What kind of thing the label is.")]
Label = Annotated[str, Option(metavar="COL", help="The column to predict.")]
Group = Annotated[str | None, Option(metavar="COL", help="The query when ranking; rows to hold out together.")]

_SHOWN_GAMMAS = (0, 0.001, 0.01, 0.0316, 0.1, 0.316)


def fit(
    data: Data,
    task: Task,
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
    from simsearch import modelling

    model = modelling.fit(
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
        **_shared(id_column, columns, types, settings),
    )
    _show(model.info(), as_json)


def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that fit wrote.", show_default=False)],
    file: Annotated[Path, Argument(metavar="FILE", help="The rows to predict for.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Print a fitted model's prediction for each row."""
    from simsearch.predictors.model import Model

    predictions = Model.open(folder).predict(file).tolist()
    if as_json:
        for prediction in predictions:
            emit({"prediction": prediction})
    else:
        show_table(["row", "prediction"], enumerate(predictions))


def goodness(
    data: Data,
    label: Label,
    similarity: Annotated[list[str], Option(metavar="NAME", help="A similarity, or a collection's folder; repeats.")],
    task: Task = "classify",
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
    from simsearch import modelling

    shared = _shared(id_column, columns, types, settings)
    reports = modelling.goodness(
        data, label=label, similarities=similarity, task=task, group=group, seed=seed, html=html, **shared
    )
    for report in reports:
        (emit if as_json else _show_goodness)(report)
    if not as_json:
        best = next(report for report in reports if report["best"])
        say(
            f"Use {best['similarity']}: its error ({best['measure']}) is the lowest, "
            f"{cell(best['error'])} on {best['heldout_rows']:,} held-out rows."
        )


def evaluate_model(folder: Path, file: Path | None, as_json: bool) -> None:
    from simsearch.predictors.model import Model

    if file is None:
        raise SimsearchError(f"The model in {folder} keeps no rows to test on. Give a labelled file after the folder.")
    _show(Model.open(folder).evaluate(file), as_json)


def describe_model(folder: Path, as_json: bool) -> None:
    from simsearch.predictors.model import Model

    _show(Model.open(folder).info(), as_json)


def _shared(ids: str | None, columns: str | None, types: list[str] | None, given: list[str] | None) -> dict[str, Any]:
    from simsearch.settings import parse_assignments

    return {
        "ids": ids,
        "columns": split_columns(columns),
        "types": parse_assignments(types or [], "--type"),
        "settings": parse_assignments(given or []),
    }


def _show(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        emit(facts)
    else:
        show_facts({name: _brief(value) for name, value in facts.items() if name != "metric"})


def _brief(value: Any) -> Any:
    if isinstance(value, dict):
        value = [f"{key}={cell(item)}" for key, item in value.items()]
    return listed(value, 12) if isinstance(value, list) else value


def _show_goodness(report: dict[str, Any]) -> None:
    say(f"{report['similarity']}: {'' if report['psd'] else 'not '}PSD on this data ({_brief(report['settings'])})")
    if "curve" in report:
        plain, learned = (
            [round(point["epsilon"], 3) for point in report[key] if point["gamma"] in _SHOWN_GAMMAS]
            for key in ("plain_curve", "curve")
        )
        _show_rows([["γ", *_SHOWN_GAMMAS], ["ε, plain weights", *plain], ["ε, learned weights", *learned]])
        if report["gamma"]:
            say(
                f"  It is (ε={report['epsilon']:.3f}, γ={report['gamma']:g})-good. "
                f"Theory asks for landmarks of the order of {report['suggested_landmarks']:,}; measured:"
            )
        else:
            say("  It leaves no margin to speak of, so theory gives no landmark count; measured:")
    else:
        _show_curve(report["bound_curve"][::2], "bound", "weight bound B", report["measure"])
    _show_curve(report["landmark_curve"], "landmarks", "landmarks", report["measure"])
    say()


def _show_curve(curve: list[dict[str, Any]], key: str, name: str, measure: str) -> None:
    _show_rows([[name, *(point[key] for point in curve)], [measure, *(point["error"] for point in curve)]])


def _show_rows(rows: list[list[Any]]) -> None:
    show_table([""] * len(rows[0]), ([f"  {name:18}", *values] for name, *values in rows))
