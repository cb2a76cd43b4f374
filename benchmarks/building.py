"""How the time and memory of a build grow: with rows of numbers, with rows of text, and with pairs.

python benchmarks/building.py [numbers|text|pairs]
"""

import csv
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import data_folder, hardware, in_new_process, peak_bytes


def numbers(count):
    """Overlapping clusters, 50 classes of 4 each, on a 24-dimensional subspace with noise around it."""
    rng = np.random.default_rng(0)
    centres, basis = rng.normal(size=(200, 24)), rng.normal(size=(24, 128)) / 5
    clusters, rows = rng.integers(200, size=count), np.empty((count, 128), np.float32)
    for start in range(0, count, 20_000):
        some = clusters[start : start + 20_000]
        rows[start : start + 20_000] = (centres[some] + rng.normal(size=(len(some), 24))) @ basis + 0.3 * rng.normal(
            size=(len(some), 128)
        )
    return rows, clusters % 50


def texts(copies):
    """clinc150, and copies of it in which each request has one word swapped for another's."""
    with (data_folder() / "clinc150/train.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    rng, words, found = np.random.default_rng(0), " ".join(row["text"] for row in rows).split(), []
    for copy in range(copies):
        for row in rows:
            own = row["text"].split()
            if copy:
                own[rng.integers(len(own))] = words[rng.integers(len(words))]
            found.append(" ".join(own))
    return found, [row["label"] for row in rows] * copies


def build(kind, size):
    from simsearch import Collection

    rows, labels = texts(size) if kind == "text" else numbers(size)
    options = {"plain": {}, "pairs": {"label": labels, "learner": "mahalanobis", "index": "flat"}}.get(
        kind, {"label": labels}
    )
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        facts = Collection.build(rows, path=Path(scratch, "c"), **options).info(thorough=False)
        return {
            "seconds": time.perf_counter() - start,
            "peak": peak_bytes(),
            "input": getattr(rows, "nbytes", 0),
        } | facts


def compare(title, kind, sizes):
    print(title)
    runs = [in_new_process(__file__, "one", kind, size) for size in sizes]
    for run in runs:
        memory = f"peak {run['peak'] / 1e9:.2f} GB" + (
            f" for {run['input'] / 1e9:.2f} GB of input" if run["input"] else ""
        )
        print(
            f"  {run['items']:>9,} rows: {run['seconds']:5.1f} s, {memory}; "
            f"{run['learner']}, {run['index']}, recall {run['index_recall']:.3f}"
        )
    print(
        f"  {runs[-1]['seconds'] / runs[0]['seconds']:.1f}x the time, "
        f"{runs[-1]['peak'] / runs[0]['peak']:.1f}x the memory"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["one"]:
        print(json.dumps(build(sys.argv[2], int(sys.argv[3]))))
        sys.exit()
    wanted = sys.argv[1:] or ["numbers", "pairs", "text"]
    print(hardware())
    if "numbers" in wanted:
        compare("128 numbers a row, with labels", "labelled", (100_000, 1_000_000))
        compare("128 numbers a row, without labels", "plain", (100_000, 1_000_000))
    if "pairs" in wanted:
        compare("mahalanobis on the pairs of labelled rows: 100 times as many pairs", "pairs", (4000, 40_000))
    if "text" in wanted:
        data_folder()
        compare("clinc150, and ten times its rows", "text", (1, 10))
