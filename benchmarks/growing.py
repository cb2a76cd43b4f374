"""A collection that starts empty and takes 20,000 rows one at a time, against a fresh build of the same rows.

python benchmarks/growing.py [--rows N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from common import data_folder, overlap, race
from dictionaries import embeddings
from real_data import file_in, read_rows

from simsearch import Collection

QUERIES = 1000


def labelled(*names):
    """(the training rows in a random order, some test rows)."""
    parts = []
    for stem in ("train", "test"):
        rows = [row for name in names for row in read_rows(file_in(data_folder() / name, stem))]
        parts.append(np.random.default_rng(0).permutation(rows).tolist())
    return parts[0], parts[1][:QUERIES]


def compare(name, folder, rows, queries, types):
    """The similarity stays plain on both sides. Labels only judge the hits."""
    options = {"types": types, "label": "label" if "label" in rows[0] else None, "learner": "none"}
    fresh = Collection.build(rows, path=folder / f"{name}-fresh", **options)
    grown = Collection.build([], path=folder / f"{name}-grown", **options)
    start = time.perf_counter()
    for row in rows:
        grown.add(row)
    milliseconds = 1000 * (time.perf_counter() - start) / len(rows)
    asked = [{name: query[name] for name in types} for query in queries]
    true = fresh.search(asked, exact=True).ids
    hits = [each.search(asked) for each in (grown, fresh)]
    seconds = race(*(lambda each=each: [each.search(query) for query in asked[:300]] for each in (grown, fresh)))
    print(f"{name}: {len(rows):,} rows, {milliseconds:.1f} ms for each add")
    print(
        "  of a fresh build's exact top ten: grown {:.3f}, fresh {:.3f}".format(*(overlap(h.ids, true) for h in hits))
    )
    if options["label"]:
        labels = np.array([query["label"] for query in queries], object)[:, None]
        print("  P@10: grown {:.3f}, fresh {:.3f}".format(*((each.labels == labels).mean() for each in hits)))
    print(f"  speed of single queries: {seconds[1] / seconds[0]:.2f} of the fresh build's")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    count = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows, queries = labelled("banking77", "clinc150")
        compare("texts", folder, rows[:count], queries, {"text": "text"})
        rows, queries = labelled("adult")
        types = Collection.build(rows, label="label", learner="none").info()["columns"]
        compare("adult", folder, rows[:count], queries, types)
        rows, queries = ([{"vector": vector} for vector in part[:count]] for part in embeddings())
        compare("embeddings", folder, rows, queries[:QUERIES], {"vector": "vector(384)"})


if __name__ == "__main__":
    main()
