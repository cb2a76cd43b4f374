"""Writes the stored examples of the current format, with their answers. Run it once, when a format is released.

It needs plugins/pictures, as in the environment that .ci/pictures makes.
"""

import base64
import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from samples import rng, rows, word

import simsearch
from simsearch import Collection
from simsearch.serialization import FORMAT

FOLDER = Path(__file__).with_name(f"format-{FORMAT}")
STEPS = {"steps": 40}
SMALL_NETWORK = {"width": 16, "epochs": 3}


def pinned(built, queries, *calls):
    """What a collection answers to a search, a page of its items, and some (method, arguments) more."""
    calls = [("search", {"queries": queries, "k": 3}), ("select", {"limit": 3}), ("judgements", {}), *calls]
    answers = [[method, arguments, getattr(built, method)(**arguments).to_dicts()] for method, arguments in calls]
    return built.path.name, {"queries": queries, "items": len(built), "pairs": built.info()["pairs"], "calls": answers}


def labelled(name, columns, count=60, label="kind", **options):
    built = Collection.build(rows(count, f"{columns} {label}"), label=label, path=name, **options)
    queries = rows(3, columns)
    first = columns.split()[0]
    answer = ("classify", {"queries": queries, "abstain": 0.1})
    if label == "amount":
        answer = ("predict", {"queries": queries})
    return pinned(built, queries, answer, ("search", {"queries": [{first: queries[0][first]}], "k": 3}))


def changed():
    """With a wild cell, a long id, cells that their types would not give back, and every kind of change."""
    items = [row | {"price": "3.10"} for row in rows(80, "x y z postcode kind")]
    items[7]["x"] = 1e12
    ids = [*map(str, range(79)), "long" * 20]
    options = {"columns": ["x", "y", "z"], "learner": "weighted-diff", "settings": STEPS}
    built = Collection.build(items, label="kind", ids=ids, path="changed", **options)
    built.feedback([("0", "1", True), ("2", "3", False), ("4", "5", True)])
    built.feedback([("0", "4", True)], queries=rows(1, "x y z"))
    built.withdraw([("4", "5")])
    built.retrain(force=True)
    built.add(rows(3, "x y z postcode kind shop"), ids=["é/1", "0007", "81"])
    built.update([{"price": "free", "kind": "new"}], ids=["8"])
    built.remove(["6", "0007"])
    queries = rows(3, "x y z")
    filters = [{"postcode": "02131"}, {"price": "free"}, {"shop": ["n", "s", "w"]}]
    return pinned(
        built, queries, ("classify", {"queries": queries}), *(("select", {"where": each}) for each in filters)
    )


def split_by_group_and_time():
    options = {"group": "group", "time": "day", "learner": "neighbors", "settings": STEPS}
    items = rows(120, "x y z group day kind")
    for row in items:
        row["day"] = f"2024-{int(row['group']) + 1:02}-15"
    built = Collection.build(items, label="kind", path="grouped", **options)
    queries = rows(3, "x y z")
    return pinned(built, queries, ("classify", {"queries": queries}))


def averaged():
    """Noisy tables, until `auto` averages two learners on one."""
    while True:
        items = rows(500, "x y z shop")
        labels = [(row["x"] > 3.5) ^ (row["y"] + row["z"] + rng.normal() > 7) for row in items]
        built = Collection.build(items, label=labels, settings={"landmarks": 20}, path="averaged", force=True)
        if "averaged" in built.info()["settings"]:
            queries = rows(3, "x y z shop")
            return pinned(built, queries, ("classify", {"queries": queries}))


def fast_scan():
    vectors = rng.normal(size=(1200, 8)).round(2).astype(np.float32)
    built = Collection.build(vectors, index="fast-scan", path="fast-scan")
    return pinned(built, (vectors[:3] + 0.01).tolist())


def sparse(name, **options):
    from scipy import sparse

    matrix = sparse.random_array((40, 30), density=0.3, format="csr", rng=rng)
    built = Collection.build(matrix, label=rng.integers(2, size=40), path=name, **options)
    return pinned(built, matrix[:2].toarray().tolist(), ("similar_to", {"ids": ["3"], "k": 3}))


def matching():
    """A pair scorer with every kind of comparer, taught by pairs of items and by pairs with query rows."""
    items = rows(60, "name street x")
    copies = [row | {"street": row["street"].replace("Road", "Rd")} for row in items[:30]]
    options = {"types": {"name": "text", "street": "text"}, "compare": {"name": "edit"}, "learner": "fields"}
    pairs = [(str(number), str(number), True) for number in range(20)]
    built = Collection.build(items + copies[24:], queries=copies[:20], pairs=pairs, path="matching", **options)
    built.feedback([("24", "60", True), ("25", "61", True), ("1", "2", False)])
    built.retrain(force=True)
    queries = copies[20:23] + rows(1, "name street x")
    compare = ("compare", {"pairs": [["26", "62"], ["3", "4"]]})
    return pinned(built, queries, ("match", {"rows": queries}), compare, ("dedupe", {}))


def judged_documents():
    """Each query has a relevant document that shares no word with it, which only the smooth rule finds."""
    items = rows(60, "text") + [{"text": f"handbook {name}"} for name in ("post", "money", "account")]
    queries = rows(60, "text grade")
    pairs = [{"id_a": number, "id_b": 60 + query.pop("grade"), "grade": 2} for number, query in enumerate(queries)]
    built = Collection.build(items, queries=queries, pairs=pairs, learner="none", path="documents")
    return pinned(built, rows(3, "text"))


def text_model():
    """Its features are stored with the rows, and one text is read in several passages, which have an index."""
    long_text = ". ".join(row["text"] for row in rows(200, "text")) + ". Bees make honey."
    options = {"text_model": "Xenova/all-MiniLM-L6-v2", "index": "hnsw", "settings": {"max_tokens": 16}}
    built = Collection.build([*rows(8, "text"), {"text": long_text}], path="text-model", **options)
    return pinned(built, [{"text": "who makes honey?"}, {"text": "my package is delayed"}])


def folder_of_documents():
    """Passages under headings, and a file that was changed after the build."""
    with tempfile.TemporaryDirectory() as name:
        notes = Path(name)
        for topic in ("travel", "money", "login"):
            sections = (f"## {word().title()}\n\n{row['text']}\n" for row in rows(3, "text"))
            (notes / f"{topic}.md").write_text("\n".join([f"# {topic}\n", *sections]), encoding="utf-8")
        built = Collection.build(notes, path="notes")
        (notes / "login.md").write_text("# Passwords\n\nReset one from the login page.\n", encoding="utf-8")
        built.sync(notes)
    queries = ["reset my login", "late parcel"]
    return pinned(built, queries, ("search", {"queries": queries, "k": 3, "passages": True}))


def baskets():
    """Some events came after the training, and one item has none."""
    items = rows(31, "x y z kind")
    kinds = [[number for number, row in enumerate(items[:30]) if row["kind"] == kind] for kind in ("007", "NA", "yes")]
    events = [{"order": order, "id": str(id)} for order in range(120) for id in rng.choice(kinds[order % 3], 3)]
    built = Collection.build(items, columns=["x", "y", "z"], events=events[:300], by="order", path="baskets")
    built.feedback(events=events[300:], by="order")
    return pinned(built, rows(3, "x y z"), ("similar_to", {"ids": ["0", "30"], "k": 3}))


def near_copies():
    """Each row comes five times, a little changed, and some labels are confirmed."""
    items = [row | {"x": round(row["x"] + rng.normal() / 200, 4)} for row in rows(60, "x y z kind") for _ in range(5)]
    built = Collection.build(items, label="kind", learner="neighbors", settings=STEPS, path="near-copies")
    built.confirm(["3", "4"])
    queries = rows(3, "x y z")
    return pinned(built, queries, ("classify", {"queries": queries}), ("confirmed", {}))


def started_empty(name, count):
    built = Collection.build([], types={"text": "text", "vector": "vector(3)"}, path=name)
    for row in rows(count, "text vector"):
        built.add(row)
    return pinned(built, rows(2, "text vector"))


def written_to(number, name):
    """An example of an earlier format. A new column has its model stored again, with that format's frozen classes."""
    earlier = FOLDER.with_name(f"format-{number}")
    queries = json.loads((earlier / "answers.json").read_text())["collections"][name]["queries"]
    items = Collection.open(shutil.copytree(earlier / name, f"{name}-of-format-{number}"))
    items.update([{"id": "0", "note": "later"}])
    return pinned(items, queries)


def model(name, task, label, columns="x y z", **options):
    fitted = simsearch.fit(rows(50, f"{columns} {label}"), task=task, label=label, path=name, **options)
    queries = rows(4, columns)
    return name, {"queries": queries, "predictions": fitted.predict(queries).tolist()}


def collections():
    landmarks = {"landmarks": 20, "scaling": "tamed"}
    return [
        labelled("numeric", "x y z", 240, learner="neighbors", index="ivf", settings=STEPS),
        labelled("bilinear", "x y z", 120, learner="bilinear", index="hnsw", settings=STEPS),
        labelled("landmark", "x y z shop day vector", 120, learner="landmark", index="compressed", settings=landmarks),
        labelled("manhattan", "x y z", learner="landmark", similarity="manhattan", settings=landmarks | STEPS),
        labelled("forest", "x y z shop", 120, learner="forest", settings={"rounds": 5}),
        labelled("network", "x y z shop", 120, learner="network", settings=SMALL_NETWORK),
        labelled("text-network", "text", 12, "kinds", learner="network", settings={"width": 4, "epochs": 3}),
        labelled("text-svm", "text x", 12, learner="svm"),
        labelled("text-landmark", "text x", 9, learner="landmark", settings={"rank": 4, "steps": 0}),
        labelled("plain-text", "text tags x", 12, learner="none"),
        labelled("edit", "text", learner="none", similarity="edit"),
        labelled("tags", "x y z", 120, "kinds", learner="network", settings=SMALL_NETWORK),
        labelled("quantity", "x y z", 120, "amount", learner="forest", settings={"rounds": 10}),
        labelled("sharded", "text x y", 45, learner="none", shards=3),
        changed(),
        split_by_group_and_time(),
        averaged(),
        fast_scan(),
        sparse("sparse", learner="svm"),
        sparse("raw-sparse", learner="none", similarity="dot"),
        *(labelled(name, "vector", 12, learner="none", similarity=name) for name in ("euclidean", "cosine", "sigmoid")),
        labelled("jaccard", "tags", 12, learner="none", similarity="jaccard"),
        matching(),
        judged_documents(),
        text_model(),
        pictures(),
        folder_of_documents(),
        baskets(),
        near_copies(),
        started_empty("empty", 0),
        started_empty("grown", 10),
        written_to(1, "text"),
        written_to(1, "text-model"),
        written_to(2, "plain-text"),
    ]


def pictures():
    """It needs plugins/pictures. The pictures are drawn in a temporary folder, so the example must outlast them."""
    from PIL import Image, ImageDraw

    def draw(path, shape, color, radius):
        picture = Image.new("RGB", (48, 48), "white")
        pen = ImageDraw.Draw(picture)
        (pen.ellipse if shape == "discs" else pen.rectangle)([24 - radius] * 2 + [24 + radius] * 2, fill=color)
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
        return {"image": "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()}

    queries = []
    with tempfile.TemporaryDirectory() as folder:
        photos = Path(folder, "photos")
        for shape in ("discs", "squares"):
            for number, color in enumerate(["red", "green", "blue", "black", "orange"]):
                draw(photos / "first" / shape / f"{color}.png", shape, color, 10 + 2 * number)
            draw(photos / "later" / shape / "purple.png", shape, "purple", 15)
            queries.append(draw(photos / f"{shape}.png", shape, "teal", 13))
        built = Collection.build(photos / "first", label="label", encoders={"image": "picture"}, path="pictures")
        built.add(photos / "later")
    return pinned(built, queries, ("classify", {"queries": queries}))


def models():
    return [
        model("classify", "classify", "kind", "tags", similarity="overlap"),
        model("svm", "classify", "kind", method="svm", similarity="rbf"),
        model("nearest", "classify", "kind", "x y z shop", method="nearest", similarity="forest/"),
        model("regress", "regress", "amount"),
        model("ordinal", "ordinal", "grade", similarity="emd"),
        model("rank", "rank", "grade", "x y z group", group="group"),
    ]


if __name__ == "__main__":
    FOLDER.mkdir()
    with contextlib.chdir(FOLDER):  # so that no example holds an absolute path
        answers = {"collections": dict(collections()), "models": dict(models())}
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")
