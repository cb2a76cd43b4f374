"""What changes cost: adding one item to a large collection against a small one, and searching once 5% have changed.

python benchmarks/changes.py [ITEMS]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from simsearch import Collection

SMALL, WIDTH, SINGLE_ADDS, CHANGED = 10_000, 32, 1100, 0.05
rng = np.random.default_rng(0)
CENTRES = rng.normal(size=(200, WIDTH))


def draw(count):
    """Rows from overlapping clusters."""
    return (CENTRES[rng.integers(len(CENTRES), size=count)] + rng.normal(size=(count, WIDTH))).astype(np.float32)


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def in_turns(works, inputs):
    """Each work's times, of shape (works, inputs). Taking turns makes a busy machine slow all of them alike."""
    return np.array([[seconds(work, each) for work in works] for each in inputs]).T


def compare_adding(small, large):
    print(f"\nAdding one item, in ms, at {len(small):,} and at {len(large):,} items")
    fresh = in_turns([lambda row, c=c: Collection.open(c.path).add(row) for c in (small, large)], draw(9)[:, None])
    times = in_turns([small.add, large.add], draw(SINGLE_ADDS)[:, None])
    for name, (first, second) in {
        "median": np.median(times, axis=1),
        "mean, with folds": times.mean(axis=1),
        "slowest": times.max(axis=1),
        "open, then add": np.median(fresh, axis=1),
    }.items():
        print(f"  {name:22}{1000 * first:9.2f}{1000 * second:9.2f}   ratio {second / first:.2f}")


def compare_searching(unchanged, changed):
    """Half of the changed items are replaced, a quarter removed and a quarter new, in 100 rounds."""
    count, queries = len(changed), draw(1000)
    ratios = []
    for ids in np.array_split(rng.choice(count, int(CHANGED * count), replace=False), 100):
        quarter = len(ids) // 4
        changed.remove(ids[:quarter])
        changed.add(draw(len(ids) - 2 * quarter), ids=ids[2 * quarter :])
        changed.add(draw(quarter))
        ratios.append(np.divide(*np.median(in_turns([unchanged.search, changed.search], queries[:40]), axis=1)))
    print(f"\nQueries a second at {count:,} items, unchanged and with {CHANGED:.0%} changed")
    for name, inputs, size in (("one at a time", queries, 1), ("in batches of 1,000", [queries] * 7, len(queries))):
        first, second = size / np.median(in_turns([unchanged.search, changed.search], inputs), axis=1)
        print(f"  {name:22}{first:9,.0f}{second:9,.0f}   ratio {second / first:.2f}")
    print(f"  one at a time, over all rounds: median ratio {np.median(ratios):.2f}, lowest {min(ratios):.2f}")
    first, second = (recall(items, queries[:300]) for items in (unchanged, changed))
    print(f"  {'recall@10':22}{first:9.3f}{second:9.3f}")


def recall(items, queries):
    found, true = (items.search(queries, exact=exact).ids for exact in (False, True))
    return (found[:, :, None] == true[:, None]).any(axis=2).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=int, nargs="?", default=1_000_000)
    count = parser.parse_args().items
    with tempfile.TemporaryDirectory() as folder:
        small = Collection.build(draw(SMALL), learner="none", path=Path(folder, "small"))
        large = Collection.build(draw(count), learner="none", path=Path(folder, "large"))
        compare_searching(large, Collection.open(shutil.copytree(large.path, Path(folder, "changed"))))
        compare_adding(small, large)


if __name__ == "__main__":
    main()
