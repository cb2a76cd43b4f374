"""Learn from clicks, which say only that one result beat others. Run it with `python -m simsearch_oasis.example`."""

from collections.abc import Iterable

import numpy as np

from simsearch import Collection

LEARNERS = ("auto", "none", "bilinear", "oasis")


def measure(seed: int, learners: Iterable[str] = LEARNERS) -> dict[str, float]:
    """The share of the 10 truly best of 1,000 items that each learner finds for 200 new queries, after 500 clicks."""
    rng, width = np.random.default_rng(seed), 48
    taste = np.eye(width) + 0.5 * rng.normal(size=(width, width)) / np.sqrt(width)
    items, queries = rng.normal(size=(1000, width)), rng.normal(size=(700, width))
    scores = queries @ taste @ items.T
    pairs = []
    for query in range(500):  # ten items are shown; the best is clicked, and three of the others are logged as skipped
        shown = rng.choice(len(items), 10, replace=False)
        clicked = shown[scores[query, shown].argmax()]
        for item in (clicked, *shown[shown != clicked][:3]):
            pairs.append({"id_a": str(query), "id_b": str(item), "label": 1 if item == clicked else -1})
    truth = np.argsort(-scores[500:], axis=1)[:, :10]

    def recall(learner: str) -> float:
        built = Collection.build(items, pairs=pairs, queries=queries[:500], learner=learner)
        found = built.search(queries[500:]).ids.astype(int)
        return float((found[:, :, None] == truth[:, None]).any(axis=2).mean())

    return {learner: recall(learner) for learner in learners}


if __name__ == "__main__":
    runs = [measure(seed) for seed in (1, 2, 3)]
    print("| --learner | Recall@10 | Range |\n|---|---|---|")
    for name in LEARNERS:
        values = [run[name] for run in runs]
        print(f"| {name} | {np.mean(values):.2f} | {min(values):.2f} to {max(values):.2f} |")
