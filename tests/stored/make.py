"""Writes the stored examples of the current format, with their answers. Run it once, when a format is released."""

import json
from pathlib import Path

import numpy as np

import simsearch
from simsearch import Collection
from simsearch.serialization import FORMAT

FOLDER = Path(__file__).with_name(f"format-{FORMAT}")
rng = np.random.default_rng(0)


def rows(count, columns):
    """Synthetic rows of three kinds, which show in every column."""
    made = []
    for kind in rng.integers(3, size=count).tolist():
        x, y, z = (rng.normal(size=3) * 0.6 + np.eye(3)[kind] * 2 + 3).round(3).tolist()
        words = [["late", "parcel"], ["refund", "card"], ["login", "reset"]][kind] + rng.choice(
            ["my", "the", "now", "é", "x7"], 2
        ).tolist()
        row = {
            "x": x,
            "y": y,
            "z": z,
            "text": " ".join(rng.permutation(words)),
            "tags": words[1:],
            "vector": [x, y, 1.0],
        }
        row |= {"shop": "nsw"[rng.integers(3)], "day": f"2024-0{kind + 1}-{rng.integers(10, 28)}"}
        row |= {
            "kind": ["007", "NA", "yes"][kind],
            "amount": round(x * y, 3),
            "grade": kind,
            "group": str(rng.integers(6)),
        }
        made.append({name: row[name] for name in columns.split()})
    return made


def collection(name, columns, count=60, change=None, **options):
    built = Collection.build(rows(count, f"{columns} kind"), label="kind", path=FOLDER / name, **options)
    if change:
        change(built)
    queries = rows(4, columns)
    expected = {"queries": queries, "items": len(built), "hits": built.search(queries, k=3).to_dicts()}
    expected["classes"] = built.classify(queries, abstain=0.1).to_dicts()
    expected["pairs"] = built.info()["pairs"]
    return name, expected


def live_a_little(built):
    built.feedback([("0", "1", True), ("2", "3", False)])
    built.feedback([("0", "4", True)], queries=rows(1, "x y z"))
    built.retrain(force=True)
    built.add(rows(3, "x y z kind"), ids=["é/1", "0007", "5"])
    built.remove(["6", "0007"])


def model(name, task, label, columns="x y z", **options):
    fitted = simsearch.fit(rows(50, f"{columns} {label}"), task=task, label=label, path=FOLDER / name, **options)
    queries = rows(4, columns)
    return name, {"queries": queries, "predictions": fitted.predict(queries).tolist()}


if __name__ == "__main__":
    FOLDER.mkdir()
    steps = {"steps": 40}
    collections = [
        collection("numeric", "x y z", 240, learner="neighbors", index="ivf", settings=steps),
        collection("bilinear", "x y z", 120, learner="bilinear", index="hnsw", settings=steps),
        collection(
            "landmark",
            "x y z shop day vector",
            120,
            learner="landmark",
            index="compressed",
            settings={"landmarks": 20, "scaling": "tamed"},
        ),
        collection(
            "manhattan",
            "x y z",
            learner="landmark",
            similarity="manhattan",
            settings={"landmarks": 20, "before": "linear"} | steps,
        ),
        collection("text", "text", 24, learner="landmark", settings={"rank": 4} | steps),
        collection("plain-text", "text tags x", 24, learner="none"),
        collection("edit", "text", learner="none", similarity="edit"),
        collection("changed", "x y z", change=live_a_little, learner="weighted-diff", settings=steps),
        collection("sharded", "x y z", 90, learner="mahalanobis", shards=3, settings=steps),
    ]
    models = [
        model("classify", "classify", "kind", "tags", similarity="overlap"),
        model("svm", "classify", "kind", method="svm", similarity="rbf"),
        model("nearest", "classify", "kind", method="nearest", similarity=str(FOLDER / "numeric")),
        model("regress", "regress", "amount"),
        model("ordinal", "ordinal", "grade", similarity="emd"),
        model("rank", "rank", "grade", "x y z group", group="group"),
    ]
    (FOLDER / "answers.json").write_text(json.dumps({"collections": dict(collections), "models": dict(models)}) + "\n")
