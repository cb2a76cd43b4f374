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
    "ndcg@10": ("items of baskets", "how near the top the rest of the basket comes (NDCG)"),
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
    sentences = [verdict(gain, heldout["gain_margin"]), change]
    if "best_sellers" in heldout:
        sentences.append(
            against_best_sellers(heldout["learned"], heldout["best_sellers"], heldout["best_sellers_gain_margin"])
        )
    return " ".join(sentences)


def against_best_sellers(learned: float, best_sellers: float, margin: float) -> str:
    outcome = "which is about as good"
    if learned - best_sellers > margin:
        outcome = "which is clearly worse"
    elif best_sellers - learned > margin:
        outcome = "which is higher, though every query then gets the same hits"
    return f"Always showing the best sellers scores {best_sellers:.3f}, {outcome}."


def verdict(gain: float, margin: float) -> str:
    if gain > margin:
        return "Learning clearly helps."
    if gain < -margin:
        return "Learning does harm here."
    return "Learning makes no clear difference."
