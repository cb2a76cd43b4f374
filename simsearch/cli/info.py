"""`simsearch info`, and the description that other commands print."""

from pathlib import Path
from typing import Any

import simsearch
from simsearch.cli.fit import show_model_facts
from simsearch.cli.options import Folder, Json
from simsearch.cli.output import emit, say, show_facts, show_table
from simsearch.errors import listed
from simsearch.report.wording import FEWEST_TO_SPEAK_OF

_MOST_COLUMNS = 6
_MOST_WEIGHTS = 15
_LONGEST_BAR = 30
_LABEL_KINDS = {"classify": "a class", "tags": "tags", "regress": "a quantity"}


def info(folder: Folder, as_json: Json = False) -> None:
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
        say("\n" + describe_heldout(facts["heldout"], facts["learner"] == "none"))


def describe_heldout(heldout: dict[str, Any], unlearned: bool) -> str:
    if heldout["count"] < FEWEST_TO_SPEAK_OF:
        return "Too few rows were held out to measure the gain over the plain distance."
    judged = "pairs" if heldout["metric"] == "auc" else "rows"
    plain = (
        f"{heldout['metric']} on {heldout['count']:,} held-out {judged}: "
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
    ours = "this similarity" if unlearned else "learned"
    return (
        f"{plain}, {ours} {heldout['learned']:.3f} ±{heldout['learned_margin']:.3f}.\n"
        f"The difference is {gain:+.3f} ±{margin:.3f} (95% intervals): {verdict}."
    )


def _describe_items(facts: dict[str, Any]) -> str:
    if facts["shards"] > 1:
        return f"{facts['items']:,} in {facts['shards']} shards"
    return f"{facts['items']:,}"


def _describe_label(facts: dict[str, Any]) -> str | None:
    kind = _LABEL_KINDS.get(facts["task"])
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
