"""The main job, shown on the handwritten digits that scikit-learn ships."""

import simsearch
from simsearch.cli.building import describe_heldout
from simsearch.cli.inspecting import show_evaluation
from simsearch.cli.options import Json
from simsearch.cli.output import emit, say

_SHADES = " .:*#"
_SHOWN = 7


def demo(as_json: Json = False) -> None:
    """Learn from handwritten digits, and show the gain. Writes nothing."""
    import numpy as np
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    items, queries = slice(None, 1300), slice(1300, None)
    learned = simsearch.Collection.build(pixels[items], label=digits[items], settings={"effort": "low"})
    report = learned.evaluate(pixels[queries], label=digits[queries])
    if as_json:
        return emit(learned.info(thorough=False) | {"evaluation": report})
    plain = simsearch.Collection.build(pixels[items], label=digits[items], learner="none", settings={"holdout": False})
    say(
        f"\nLearned from 1,300 digits (E. Alpaydin and C. Kaynak, UCI).\n"
        f"{describe_heldout(learned.info(thorough=False)['heldout'], False)}\n"
    )
    show_evaluation(report)

    found = {"plain": plain.search(pixels[queries], _SHOWN), "learned": learned.search(pixels[queries], _SHOWN)}
    right = [(hits.labels == digits[queries, None]).sum(axis=1) for hits in found.values()]
    query = int(np.argmax(right[1] - right[0]))
    say("\nThe new digit that gained most, and its nearest neighbours:")
    for name, hits in found.items():
        rows = [queries.start + query, *hits.ids[query].astype(int)]
        say(
            f"\n{name}\n"
            + "".join(f"{'query' if place == 0 else 'label'} {digits[row]}   " for place, row in enumerate(rows))
        )
        for line in range(8):
            say(
                "  ".join(
                    "".join(_SHADES[int(value) // 4] for value in pixels[row].reshape(8, 8)[line]) for row in rows
                )
            )
    return say("\nNext: simsearch build YOUR.csv --label COLUMN, then simsearch query indexes/YOUR --id 0")
