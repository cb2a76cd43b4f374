"""Commands that make or change the model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli.options import (
    Cluster,
    Columns,
    Data,
    Folder,
    Force,
    IdColumn,
    Json,
    Queries,
    Seed,
    Settings,
    Types,
    split_columns,
)
from simsearch.cli.output import emit, say, show_facts
from simsearch.errors import listed
from simsearch.settings import parse_assignments


def build(
    data: Data,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The new folder; by default, indexes/<DATA's name>.")
    ] = None,
    label: Annotated[str | None, Option(metavar="COL", help="Rows with the same value here are similar.")] = None,
    pairs: Annotated[Path | None, Option(metavar="FILE", help="Judged pairs: id_a, id_b and label (1 or -1).")] = None,
    queries: Queries = None,
    id_column: IdColumn = None,
    columns: Columns = None,
    types: Types = None,
    encoders: Annotated[
        list[str] | None, Option("--encoder", metavar="COLS=NAME", help="Encode columns with a plugin.")
    ] = None,
    learner: Annotated[
        str,
        Option(metavar="NAME", help="auto, none, neighbors, landmark, mahalanobis, bilinear, weighted-diff or fields."),
    ] = "auto",
    similarity: Annotated[
        str | None, Option(metavar="NAME", help="The landmarks' similarity, or with --learner none the ranking itself.")
    ] = None,
    text_model: Annotated[
        str | None, Option(metavar="NAME", help="An ONNX sentence encoder: a Hugging Face name or a folder.")
    ] = None,
    index: Annotated[str, Option(metavar="NAME", help="auto, flat, ivf, hnsw or compressed.")] = "auto",
    settings: Settings = None,
    seed: Seed = 0,
    force: Force = False,
    shards: Annotated[
        int | None, Option(metavar="N", help="Index in N parts. Parquet is then read a part at a time.")
    ] = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Learn a similarity from a table, and index its rows."""
    out = out or Path("indexes", Path(data.absolute().name.removesuffix(".gz")).stem)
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
    )
    collection.close()
    show_collection(collection.info(thorough=False) | {"path": str(out)}, as_json)


def retrain(
    folder: Folder,
    force: Annotated[bool, Option("--force", help="Switch even if the new model is worse.")] = False,
    as_json: Json = False,
) -> None:
    """Learn again from labels and feedback; switch if no worse."""
    facts = simsearch.Collection.open(folder).retrain(force=force)
    if not as_json:
        found = facts["comparison"]
        if found is None:
            say("The models cannot be compared: too few rows were held out of both, or holdout is false.")
        else:
            say(
                f"{found['metric']} on {found['count']:,} held out of both: old {found['old']:.3f}, "
                f"new {found['new']:.3f} (the difference is known to ±{found['margin']:.3f})."
            )
        say(
            "Switched to the new model; `rollback` goes back.\n"
            if facts["switched"]
            else "Kept the old model; --force switches.\n"
        )
    show_collection(facts, as_json)


def rollback(folder: Folder, as_json: Json = False) -> None:
    """Go back to the previous model, keeping every item."""
    show_collection(simsearch.Collection.open(folder).rollback(), as_json)


def show_collection(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return emit(facts)
    settings = ", ".join(f"{name}={value}" for name, value in facts["settings"].items())
    learner = "none: the plain distance" if facts["learner"] == "none" and not settings else facts["learner"]
    recall = (
        "exact" if facts["index_recall"] == 1 and facts["index"] == "flat" else f"recall@10 {facts['index_recall']:.3f}"
    )
    shown = {
        "folder": facts.get("path"),
        "items": f"{facts['items']:,}" + (f" in {facts['shards']} shards" if facts["shards"] > 1 else ""),
        "pairs": facts["pairs"] and f"{facts['pairs']:,}",
        "features": listed((f"{name} ({kind})" for name, kind in facts["columns"].items()), 6),
        "also stored": listed(facts["other_columns"], 6),
        "text model": facts["text_model"],
        "learner": f"{learner} ({settings})" if settings else learner,
        "index": f"{facts['index']}, {facts['dimensions']} dimensions, {recall}",
    }
    show_facts({name: value for name, value in shown.items() if value})
    if facts["heldout"]:
        say("\n" + describe_heldout(facts["heldout"], facts["learner"] == "none"))
    return None


def describe_heldout(heldout: dict[str, Any], unlearned: bool) -> str:
    if heldout["count"] < 5:
        return "Too few rows were held out to measure the gain over the plain distance."
    gain = heldout["learned"] - heldout["baseline"]
    what = "pairs" if heldout["metric"] == "auc" else "rows"
    line = (
        f"{heldout['metric']} on {heldout['count']:,} held-out {what}: "
        f"plain {heldout['baseline']:.3f} ±{heldout['baseline_margin']:.3f}"
    )
    if not heldout["gain_margin"]:
        return f"{line}. The plain distance is kept."
    verdict = (
        "a clear gain" if heldout["helps"] else "worse than plain" if gain < -heldout["gain_margin"] else "within noise"
    )
    return (
        f"{line}, {'this similarity' if unlearned else 'learned'} "
        f"{heldout['learned']:.3f} ±{heldout['learned_margin']:.3f}.\n"
        f"The difference is {gain:+.3f} ±{heldout['gain_margin']:.3f} (95% intervals): {verdict}."
    )
