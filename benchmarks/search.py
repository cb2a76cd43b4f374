"""Search on Fashion-MNIST: against FAISS on the pixels, against the same index called bare, on two threads, and cold.

python benchmarks/search.py [PLOT.png]
"""

import compileall
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import faiss
import numpy as np
from common import fashion, hardware, race
from threadpoolctl import threadpool_limits

import simsearch
from simsearch import Collection

K = 10
MODELS = {
    "neighbors": {"learner": "neighbors"},
    "neighbors, rank 16": {"learner": "neighbors", "settings": {"rank": 16}},
    "auto": {},
}


def overlap(found, true):
    return float((found[:, :, None] == true[:, None, :]).any(axis=2).mean())


def peer(name, knob, values, items, queries, truth):
    """A FAISS index on the pixels, at the first setting that reaches a recall of 0.95."""
    index = faiss.index_factory(items.shape[1], name)
    index.train(items[::3])
    index.add(items)
    for value in values:
        faiss.ParameterSpace().set_index_parameter(index, knob, value)
        if overlap(index.search(queries[:2000], K)[1], truth[:2000]) >= 0.95:
            break
    return f"FAISS {name} on pixels ({knob} {value})", lambda: index.search(queries, K)[1]


def bare(collection):
    """The collection's own projection and index, with nothing around them."""
    state = collection._state()
    affine, shard = state.model.similarity.query_map, state.shards[0]
    matrix, index = affine.matrix.astype(np.float32), shard.index.value
    shift, parameters = (
        -affine(np.zeros((1, len(matrix)), np.float32)),
        shard.tuning.kind.parameters(shard.tuning.effort),
    )
    return lambda queries: index.search(queries @ matrix - shift, K, params=parameters)


def two_threads(runners):
    """From pairs of runs, all in turns. A shared host gives two threads more at some moments than at others."""

    def on(threads, search):
        with threadpool_limits(threads):
            return race(search, rounds=1)[0]

    ratios = [[on(1, search) / on(2, search) for search in runners.values()] for _ in range(100)]
    for name, (low, median, high) in zip(runners, np.percentile(ratios, [25, 50, 75], axis=0).T, strict=True):
        print(f"two threads, {name}: {median:.2f}x in the median, {low:.2f} to {high:.2f} between the quartiles")


def plot(points, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name, (speed, precision) in points.items():
        axes.scatter(speed, precision, color="gray" if name.startswith("FAISS") else "tab:blue")
        axes.annotate(
            name.split(" on ")[0],
            (speed, precision),
            xytext=(0, 7),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    axes.set(
        xscale="log",
        xlabel="queries per second, one thread",
        ylabel="P@10",
        title="Fashion-MNIST, each at recall@10 ≥ 0.95",
    )
    axes.margins(0.2)
    figure.savefig(path, dpi=110)


def main(folder):
    (items, labels), (queries, answers) = fashion("train"), fashion("t10k")
    print(hardware())
    truth = faiss.knn(queries - items.mean(axis=0), items - items.mean(axis=0), K)[1]
    runners = dict(
        [
            peer("HNSW16", "efSearch", range(10, 200, 2), items, queries, truth),
            peer("IVF512,Flat", "nprobe", range(2, 64), items, queries, truth),
        ]
    )
    truths, collections = dict.fromkeys(runners, truth), {}
    for name, options in MODELS.items():
        start = time.perf_counter()
        Collection.build(items, label=labels, path=folder / name, **options)
        collection = collections[name] = Collection.open(folder / name)
        facts = collection.info(thorough=False)
        print(
            f"{name}: built in {time.perf_counter() - start:.0f} s, "
            f"{facts['learner']} {facts['settings']}, {facts['dimensions']} dimensions, {facts['index']}"
        )
        runners[name] = lambda collection=collection: collection.search(queries, K).ids
        truths[name] = collection.search(queries, K, exact=True).ids.astype(int)

    points = {}
    with threadpool_limits(1):
        seconds = race(*runners.values(), rounds=9)
        for (name, runner), spent in zip(runners.items(), seconds, strict=True):
            found = runner().astype(int)
            points[name] = speed, precision = len(queries) / spent, (labels[found] == answers[:, None]).mean()
            gain = 100 * (precision - next(iter(points.values()))[1])
            print(
                f"{name:42} {speed:9,.0f} queries/s  {seconds[0] / spent:5.1f}x  "
                f"P@10 {precision:.3f} ({gain:+.1f})  recall {overlap(found, truths[name]):.3f}"
            )

        collection, singles = collections["neighbors"], queries[:500, None]
        direct = bare(collection)
        ours, theirs = race(lambda: collection.search(queries, K), lambda: direct(queries), rounds=30)
        print(f"a batch, against bare: {ours / theirs:.2f}x the time")
        ours, theirs = race(
            lambda: deque(map(collection.search, singles), 0), lambda: deque(map(direct, singles), 0), rounds=200
        )
        print(f"one query, against bare: {ours / theirs:.2f}x the time ({1e6 * ours / len(singles):.0f} µs)")

    vectors, shard = collection.transform(queries), collection._state().shards[0]
    index, parameters = shard.index.value, shard.tuning.kind.parameters(shard.tuning.effort)
    alone = {"FAISS alone": lambda: index.search(vectors, K, params=parameters)}
    two_threads({name: runners[name] for name in ("neighbors", "auto")} | alone)

    compileall.compile_dir(Path(simsearch.__file__).parent, quiet=1)  # as installing it does
    commands = [
        [Path(sys.executable).with_name("simsearch"), "query", folder / "small", "--id", "17"],
        [sys.executable, "-c", "import faiss, typer"],
    ]
    Collection.build(items[:16_000, 300:316], label=labels[:16_000], learner="neighbors", path=folder / "small")
    commands.insert(1, [*commands[0][:2], folder / "neighbors", "--id", "17"])
    small, large, floor = race(
        *(lambda command=command: subprocess.run(command, check=True, capture_output=True) for command in commands),
        rounds=9,
    )
    print(
        f"cold query, against importing faiss and typer ({floor:.2f} s): "
        f"{small / floor:.2f}x on 16,000 x 16, {large / floor:.2f}x on 60,000 x 784"
    )
    if len(sys.argv) > 1:
        plot(points, sys.argv[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
