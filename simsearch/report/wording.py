"""Held-out figures in words that need none of our vocabulary."""

from collections.abc import Mapping
from typing import Any

FEWEST_TO_SPEAK_OF = 5

_MEANINGS = {
    "p@10": ("items", "the share of the ten most similar items that have the right label"),
    "f1": ("items", "the share of tags that are right"),
    "r2": ("items", "the share of the variation in the value that similar items explain"),
    "hit@1": ("searches", "the share that find their match first"),
    "auc": ("pairs", "the probability that a similar pair scores above a different one"),
}


def change_in_words(measure: str, count: int, before: float, after: float, margin: float) -> str:
    unit, meaning = _MEANINGS[measure]
    return (
        f"On {count:,} {unit} that were set aside as a test, {meaning} went from {before:.1%} to {after:.1%}, "
        f"give or take {100 * margin:.1f} points."
    )


def model_in_words(facts: Mapping[str, Any]) -> str:
    """From a collection's `info`: whether it has learned, and how much that helped."""
    heldout = facts["heldout"]
    if facts["learner"] == "none":
        return "The search has learned nothing so far, so it compares items by how alike their fields are."
    if not heldout or heldout["count"] < FEWEST_TO_SPEAK_OF:
        return "The search has learned from examples, but too few could be set aside to test whether that helped."
    gain = heldout["learned"] - heldout["baseline"]
    change = change_in_words(
        heldout["metric"], heldout["count"], heldout["baseline"], heldout["learned"], heldout["gain_margin"]
    )
    return f"{verdict(gain, heldout['gain_margin'])} {change}"


def verdict(gain: float, margin: float) -> str:
    if gain > margin:
        return "Learning clearly helps."
    if gain < -margin:
        return "Learning does harm here."
    return "Learning makes no clear difference."
