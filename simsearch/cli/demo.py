"""The main job, shown on the handwritten digits that scikit-learn ships."""

from typing import TYPE_CHECKING

import simsearch
from simsearch.cli.evaluate import show_evaluation
from simsearch.cli.info import describe_heldout
from simsearch.cli.options import Json
from simsearch.cli.output import emit, say

if TYPE_CHECKING:
    from simsearch.numeric.arrays import Array

_LEARNED_FROM = 1300  # digits; the others are the queries
_SHOWN = 7  # neighbours, which fill 80 columns
_SIDE = 8  # pixels, each from 0 to 16
_SHADES = "    ....::::****#"


def demo(as_json: Json = False) -> None:
    """Learn from handwritten digits, and show the gain. Writes nothing."""
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    items = slice(None, _LEARNED_FROM)
    queries = slice(_LEARNED_FROM, None)
    learned = simsearch.Collection.build(pixels[items], label=digits[items], settings={"effort": "low"})
    report = learned.evaluate(pixels[queries], label=digits[queries])
    facts = learned.info(thorough=False)
    if as_json:
        emit(facts | {"evaluation": report})
        return
    say(f"\nLearned from {_LEARNED_FROM:,} digits (E. Alpaydin and C. Kaynak, UCI).")
    say(describe_heldout(facts["heldout"], False) + "\n")
    show_evaluation(report)

    plain = simsearch.Collection.build(pixels[items], label=digits[items], learner="none", settings={"holdout": False})
    found = {"plain": plain.search(pixels[queries], _SHOWN), "learned": learned.search(pixels[queries], _SHOWN)}
    right = {name: (hits.labels == digits[queries, None]).sum(axis=1) for name, hits in found.items()}
    query = int((right["learned"] - right["plain"]).argmax())
    say("\nThe new digit that gained most, and its nearest neighbours:")
    for name, hits in found.items():
        rows = [_LEARNED_FROM + query, *hits.ids[query].astype(int)]
        say(f"\n{name}")
        _draw(pixels[rows], digits[rows])
    say("\nNext: simsearch build YOUR.csv --label COLUMN, then simsearch query indexes/YOUR --id 0")


def _draw(pixels: "Array", digits: "Array") -> None:
    """The query, and its neighbours beside it."""
    titles = [f"query {digits[0]}", *(f"label {digit}" for digit in digits[1:])]
    say("   ".join(titles))
    pictures = pixels.reshape(-1, _SIDE, _SIDE).astype(int)
    for line in range(_SIDE):
        say("  ".join("".join(_SHADES[value] for value in picture[line]) for picture in pictures))
