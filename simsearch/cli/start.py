"""Commands to start with: make a collection, describe it and measure it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import after_storing, cell, emit, say, show_facts, show_table
from simsearch.cli.predictors import show_model_facts
from simsearch.errors import SimsearchError, listed
from simsearch.registry.settings import parse_assignments
from simsearch.report.wording import FEWEST_TO_SPEAK_OF, against_best_sellers

if TYPE_CHECKING:
    from simsearch.numeric.arrays import Array

_DEMO_ITEMS = 1300  # the other digits are the queries
_DEMO_HITS = 7  # these fill 80 columns
_DIGIT_SIDE = 8  # pixels, each from 0 to 16
_SHADES = "    ....::::****#"
_MOST_COLUMNS = 6
_MOST_WEIGHTS = 15
_LONGEST_BAR = 30
_IMBALANCE = 2  # past this ratio of the largest class to the smallest, each class's recall is shown
_MOST_CLASSES = 10
_IN_OWN_UNITS = ("rmse", "mae", "interval_width")
_TITLES = {"micro_f1": "micro F1", "macro_f1": "macro F1", "f1": "F1", "interval_coverage": "inside the 90% interval"}


def demo(as_json: options.Json = False) -> None:
    """Learn from handwritten digits, and show the gain. Writes nothing."""
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    items = slice(None, _DEMO_ITEMS)
    queries = slice(_DEMO_ITEMS, None)
    learned = simsearch.Collection.build(pixels[items], label=digits[items], settings={"effort": "low"})
    report = learned.evaluate(pixels[queries], label=digits[queries])
    facts = learned.info(thorough=False)
    if as_json:
        emit(facts | {"evaluation": report})
        return
    say(f"\nLearned from {_DEMO_ITEMS:,} digits (E. Alpaydin and C. Kaynak, UCI).")
    say(_describe_heldout(facts["heldout"], False) + "\n")
    _show_evaluation(report)

    plain = simsearch.Collection.build(pixels[items], label=digits[items], learner="none", settings={"holdout": False})
    found = {"plain": plain.search(pixels[queries], _DEMO_HITS), "learned": learned.search(pixels[queries], _DEMO_HITS)}
    right = {name: (hits.labels == digits[queries, None]).sum(axis=1) for name, hits in found.items()}
    query = int((right["learned"] - right["plain"]).argmax())
    say("\nThe new digit that gained most, and its nearest neighbours:")
    for name, hits in found.items():
        rows = [_DEMO_ITEMS + query, *hits.ids[query].astype(int)]
        say(f"\n{name}")
        _draw(pixels[rows], digits[rows])
    say("\nNext: simsearch build YOUR.csv --label COLUMN, then simsearch query indexes/YOUR --id 0")


def _draw(pixels: "Array", digits: "Array") -> None:
    """The query, and its neighbours beside it."""
    titles = [f"query {digits[0]}", *(f"label {digit}" for digit in digits[1:])]
    say("   ".join(titles))
    pictures = pixels.reshape(-1, _DIGIT_SIDE, _DIGIT_SIDE).astype(int)
    for line in range(_DIGIT_SIDE):
        say("  ".join("".join(_SHADES[value] for value in picture[line]) for picture in pictures))


@options.reads("data")
def build(
    data: options.Data,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The new folder; by default, indexes/<DATA's name>.")
    ] = None,
    label: Annotated[str | None, Option(metavar="COL", help="Each row's class, tags or quantity.")] = None,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Judged pairs: id_a, id_b and perhaps label (1 or 0) or grade.")
    ] = None,
    queries: options.Queries = None,
    events: options.Events = None,
    by: options.By = None,
    id_column: options.IdColumn = None,
    columns: options.Columns = None,
    types: options.Types = None,
    encoders: Annotated[
        list[str] | None, Option("--encoder", metavar="COLS=NAME", help="Encode columns with a plugin.")
    ] = None,
    learner: Annotated[
        str, Option(metavar="NAME", help="auto, none, or another that `simsearch plugins` lists.")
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
    settings: options.Settings = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    shards: Annotated[
        int | None, Option(metavar="N", help="Index in N parts. Parquet is then read a part at a time.")
    ] = None,
    cluster: options.Cluster = None,
    task: Annotated[
        str | None, Option(metavar="classify|tags|regress", help="What the label is; by default, inferred.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows that share this value on one side of every split.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Hold out the rows that are latest by this.")] = None,
    compare: options.Compare = None,
    as_json: options.Json = False,
) -> None:
    """Learn a similarity from a table or a folder of files, and index its rows."""
    out = out or Path("indexes", Path(Path(data).absolute().name.removesuffix(".gz")).stem)
    collection = simsearch.Collection.build(
        data,
        label=label,
        pairs=pairs,
        queries=queries,
        events=events,
        by=by,
        encoders=parse_assignments(encoders, "--encoder"),
        learner=learner,
        similarity=similarity,
        text_model=text_model,
        index=index,
        settings=parse_assignments(settings),
        seed=seed,
        path=out,
        force=force,
        shards=shards,
        cluster=cluster,
        task=task,
        group=group,
        time=time,
        compare=parse_assignments(compare, "--compare"),
        **options.column_options(id_column, columns, types),
    )
    collection.close()
    with after_storing():
        show_collection(collection.info(thorough=False) | {"path": str(out)}, as_json)


def info(folder: options.Folder, as_json: options.Json = False) -> None:
    """Describe a collection or a fitted model, and verify its files."""
    if holds_predictor(folder):
        show_model_facts(simsearch.Model.open(folder).info(), as_json)
        return
    facts = simsearch.Collection.open(folder).info()
    show_collection(facts, as_json)
    if as_json:
        return
    if len(facts["weights"]) > 1:
        _show_weights(facts["weights"], facts["columns"])
    if facts["retrain_due"]:
        say(f"\nA retrain is due: {'; '.join(facts['retrain_reasons'])}.")


def holds_predictor(folder: Path) -> bool:
    from simsearch.predictors.folder import is_model

    return is_model(folder)


def show_collection(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        emit(facts)
        return
    shown = {
        "folder": facts.get("path"),
        "items": _describe_items(facts),
        "pairs": facts["pairs"] and f"{facts['pairs']:,}",
        "events": facts["events"] and f"{facts['events']:,}",
        "features": listed((f"{name} ({kind})" for name, kind in facts["columns"].items()), _MOST_COLUMNS),
        "also stored": listed(facts["other_columns"], _MOST_COLUMNS),
        "label": _describe_label(facts),
        "groups": facts["group_column"],
        "time": facts["time_column"],
        "text model": facts["text_model"],
        "learner": _describe_learner(facts),
        "index": _describe_index(facts),
    }
    show_facts({name: value for name, value in shown.items() if value})
    if facts["heldout"]:
        say("\n" + _describe_heldout(facts["heldout"], facts["learner"] == "none"))


def _describe_heldout(heldout: dict[str, Any], unlearned: bool) -> str:
    if heldout["count"] < FEWEST_TO_SPEAK_OF:
        return "Too few rows were held out to measure the gain over the plain distance."
    unit = {"auc": "pairs", "ndcg@10": "events"}.get(heldout["metric"], "rows")
    plain = (
        f"{heldout['metric']} on {heldout['count']:,} held-out {unit}: "
        f"plain {heldout['baseline']:.3f} ±{heldout['baseline_margin']:.3f}"
    )
    margin = heldout["gain_margin"]
    if not margin:
        return f"{plain}. The plain distance is kept."
    gain = heldout["learned"] - heldout["baseline"]
    if heldout["helps"]:
        verdict = "a clear gain"
    elif gain < -margin:
        verdict = "worse than plain"
    else:
        verdict = "within noise"
    name = "this similarity" if unlearned else "learned"
    lines = [
        f"{plain}, {name} {heldout['learned']:.3f} ±{heldout['learned_margin']:.3f}.",
        f"The difference is {gain:+.3f} ±{margin:.3f} (95% intervals): {verdict}.",
    ]
    if "best_sellers" in heldout:
        lines += [
            against_best_sellers(heldout["learned"], heldout["best_sellers"], heldout["best_sellers_gain_margin"]),
            f"The variety is {heldout['variety']:.2f} distinct hits for each distinct query.",
        ]
    return "\n".join(lines)


def _describe_items(facts: dict[str, Any]) -> str:
    if facts["shards"] > 1:
        return f"{facts['items']:,} in {facts['shards']} shards"
    return f"{facts['items']:,}"


def _describe_label(facts: dict[str, Any]) -> str | None:
    from simsearch.answers.calibration import LABEL_KINDS

    kind = LABEL_KINDS[facts["task"]].description if facts["task"] else None
    if kind and facts["label_column"]:
        return f"{facts['label_column']} ({kind})"
    return kind


def _describe_learner(facts: dict[str, Any]) -> str:
    learner: str = facts["learner"]
    if facts["settings"]:
        settings = ", ".join(f"{name}={value}" for name, value in facts["settings"].items())
        return f"{learner} ({settings})"
    return "none: the plain distance" if learner == "none" else learner


def _describe_index(facts: dict[str, Any]) -> str:
    if facts["word_search"] and facts["text_model"] is None and set(facts["columns"].values()) == {"text"}:
        return "words and their n-grams"
    exact = facts["index_recall"] == 1 and facts["index"] == "flat"
    recall = "exact" if exact else f"recall@10 {facts['index_recall']:.3f}"
    return f"{facts['index']}, {facts['dimensions']} dimensions, {recall}"


def _show_weights(weights: dict[str, float], types: dict[str, str]) -> None:
    heaviest_first = sorted(weights, key=lambda name: -weights[name])
    heaviest = weights[heaviest_first[0]] or 1
    rows = [
        (name, types[name], f"{weights[name]:6.1%}", "#" * round(_LONGEST_BAR * weights[name] / heaviest))
        for name in heaviest_first
    ]
    say()
    show_table(["column", "type", "counts", ""], rows[:_MOST_WEIGHTS])
    if len(rows) > _MOST_WEIGHTS:
        say(f"and {len(rows) - _MOST_WEIGHTS} more; --json lists all")


@options.reads("file", "events")
def evaluate(
    folder: options.Folder,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Labelled rows; by default, those held out of training.")
    ] = None,
    pairs: Annotated[Path | None, Option(metavar="FILE", help="Judged pairs to evaluate on instead.")] = None,
    queries: options.Queries = None,
    events: options.Events = None,
    by: options.By = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many hits are judged.")] = 10,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a report, as one page.")] = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Measure a collection beside plain, or a fitted model."""
    if holds_predictor(folder):
        if file is None or pairs or queries or events or by or html or cluster:
            raise SimsearchError(f"{folder} is a fitted model, which is evaluated on a labelled FILE and nothing else.")
        show_model_facts(simsearch.Model.open(folder).evaluate(file), as_json)
        return
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        report = collection.evaluate(file, pairs=pairs, queries=queries, events=events, by=by, k=k, html=html)
    if as_json:
        emit(report)
    elif "best_sellers" in report:
        _show_on_baskets(report)
    else:
        _show_evaluation(report)


def _show_on_baskets(report: dict[str, Any]) -> None:
    sides = [report[side] for side in ("best_sellers", "baseline", "learned")]
    rows = [(name, *(f"{side[name]:.3f}" for side in sides)) for name in report["learned"]]
    rows.append(("index recall", "", "1.000", f"{report['index_recall']:.3f}"))
    show_table(
        [f"{report['queries']:,} items of {report['baskets']:,} baskets", "best sellers", "plain", "learned"], rows
    )


def _show_evaluation(report: dict[str, Any]) -> None:
    learned = report["learned"]
    baseline = report["baseline"]
    names = [name for name, value in learned.items() if isinstance(value, float)]
    rows = [
        (_TITLES.get(name, name.replace("_", " ")), _figure(name, baseline.get(name)), _figure(name, learned[name]))
        for name in names
    ]
    for plain, point in zip(baseline.get("coverage", ()), learned.get("coverage", ()), strict=True):
        if point["coverage"] < 1:
            title = f"accuracy on the surest {point['coverage']:.0%}"
            rows.append((title, f"{plain['accuracy']:.3f}", f"{point['accuracy']:.3f}"))
    rows.append(("index recall", "1.000", f"{report['index_recall']:.3f}"))
    size = f"{report['queries']:,} queries" if "queries" in report else f"{report['pairs']:,} pairs"
    show_table([size, "plain", "learned"], rows)

    counts = report.get("class_counts")
    if counts and max(counts.values()) > _IMBALANCE * min(counts.values()):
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
