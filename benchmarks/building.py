"""How the time and memory of a build grow: with rows of numbers, with rows of text, and with pairs.

python benchmarks/building.py [plain] [labelled] [pairs] [text]

Must: 1,000,000 rows of 128 numbers take under twice their own size plus 1 GB.
The default build on real tables, against an earlier release, is in training.py.
"""

import csv
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import data_folder, hardware, in_new_process, peak_bytes

BLOCK_ROWS = 20_000  # made at a time, so that the input does not set the peak of memory


def numbers(count):
    """Overlapping clusters, 50 classes of 4 each, on a 24-dimensional subspace with noise around it."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(200, 24))
    basis = rng.normal(size=(24, 128)) / 5
    clusters = rng.integers(200, size=count)
    rows = np.empty((count, 128), np.float32)
    for start in range(0, count, BLOCK_ROWS):
        some = clusters[start : start + BLOCK_ROWS]
        signal = (centres[some] + rng.normal(size=(len(some), 24))) @ basis
        rows[start : start + BLOCK_ROWS] = signal + 0.3 * rng.normal(size=signal.shape)
    return rows, clusters % 50


def texts(copies):
    """clinc150, and copies of it in which each request has one word swapped for another's."""
    with (data_folder() / "clinc150/train.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    rng = np.random.default_rng(0)
    words = " ".join(row["text"] for row in rows).split()
    found = []
    for copy in range(copies):
        for row in rows:
            own = row["text"].split()
            if copy:
                own[rng.integers(len(own))] = words[rng.integers(len(words))]
            found.append(" ".join(own))
    return found, [row["label"] for row in rows] * copies


def build(part, size):
    from simsearch import Collection

    rows, labels = texts(size) if part == "text" else numbers(size)
    options = {}
    if part != "plain":
        options["label"] = labels
    if part == "pairs":
        options |= {"learner": "mahalanobis", "index": "flat"}
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        cpu_start = time.process_time()
        facts = Collection.build(rows, path=Path(scratch, "c"), **options).info(thorough=False)
        facts["seconds"] = time.perf_counter() - start
        facts["cpu"] = time.process_time() - cpu_start
    return facts | {"peak": peak_bytes(), "input": getattr(rows, "nbytes", 0)}


def compare(part, title, sizes):
    print(title, flush=True)
    runs = [in_new_process(__file__, "one", part, size) for size in sizes]
    for run in runs:
        memory = f"peak {run['peak'] / 1e9:.2f} GB"
        if run["input"]:
            memory += f" (limit {2 * run['input'] / 1e9 + 1:.2f})"
        print(
            f"  {run['items']:>9,} rows: {run['seconds']:5.1f} s ({run['cpu']:.1f} CPU s), {memory}; "
            f"{run['learner']}, {run['index']}, recall {run['index_recall']:.3f}"
        )
    small, large = runs
    print(f"  {large['seconds'] / small['seconds']:.1f}x the time, {large['peak'] / small['peak']:.1f}x the memory")


PARTS = {
    "plain": ("128 numbers a row, without labels", (100_000, 1_000_000)),
    "labelled": ("128 numbers a row, with labels", (100_000, 1_000_000)),
    "pairs": ("mahalanobis on the pairs of labelled rows: 100 times as many pairs", (4000, 40_000)),
    "text": ("clinc150, and ten times its rows", (1, 10)),
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["one"]:
        print(json.dumps(build(sys.argv[2], int(sys.argv[3]))))
        sys.exit()
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    print(hardware())
    for part in sys.argv[1:] or PARTS:
        if part == "text":
            data_folder()
        compare(part, *PARTS[part])
