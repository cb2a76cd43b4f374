"""What everyday handling costs in a large collection against a small one, and searching once 5% have changed.

python benchmarks/changes.py [ITEMS]
"""

import argparse
import functools
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from simsearch import Collection

SMALL = 10_000
WIDTH = 32
PAGE = 50
WRITES = 600  # enough for two folds
READS = 200
FRESH_CALLS = 7
CHANGED = 0.05
ROUNDS = 100

rng = np.random.default_rng(0)
CENTRES = rng.normal(size=(200, WIDTH))
FEATURES = [f"x{number}" for number in range(WIDTH)]


def draw(count):
    """Vectors from overlapping clusters."""
    centres = CENTRES[rng.integers(len(CENTRES), size=count)]
    return (centres + rng.normal(size=(count, WIDTH))).astype(np.float32)


def rows(count):
    """Those, with two columns that are only stored."""
    columns = dict(zip(FEATURES, draw(count).T, strict=True))
    columns["price"] = rng.integers(1000, size=count)
    columns["shelf"] = rng.choice(list("abcdefghij"), count)
    return pa.table(columns)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(task, collections, repeats):
    """Times, of shape (collections, repeats). Taking turns makes a busy machine slow all of them alike.

    `task(items)` prepares one call, and returns it.
    """
    return np.array([[seconds(task(items)) for items in collections] for _ in range(repeats)]).T


def select_page(items):
    offset = int(rng.integers(len(items) - PAGE))
    return lambda: items.select(limit=PAGE, offset=offset).to_dicts()


def select_filtered_page(items):
    offset = int(rng.integers(len(items) // 20))
    return lambda: items.select({"shelf": "c"}, limit=PAGE, offset=offset).to_dicts()


def update_field(items):
    row = {"id": int(rng.integers(len(items))), "price": 1000 + int(rng.integers(10**6))}
    return functools.partial(items.update, [row])


def update_then_select(items):
    """A write must not make the next page pay for the collection's size."""
    update_field(items)()
    return select_page(items)


def add_item(items):
    return functools.partial(items.add, rows(1).to_pylist())


def freshly_opened(task):
    """The same task as the first call of a new object, which has yet to verify and decode its files."""

    def fresh(items):
        return lambda: task(Collection.open(items.path))()

    return fresh


def show(name, small, large):
    print(f"  {name:42}{1000 * small:9.2f}{1000 * large:9.2f}   ratio {large / small:.2f}")


def compare_handling(small, large):
    print(f"\nMedian ms at {len(small):,} and at {len(large):,} items")
    both = (small, large)
    reads = {
        f"select a page of {PAGE}": select_page,
        "the same, with a filter that passes 10%": select_filtered_page,
        "the same, unfiltered, just after a write": update_then_select,
    }
    for name, task in reads.items():
        show(name, *np.median(in_turns(task, both, READS), axis=1))
    for name, task in {"update one field": update_field, "add one item": add_item}.items():
        times = in_turns(task, both, WRITES)
        show(name, *np.median(times, axis=1))
        show("  mean, with folds", *times.mean(axis=1))
        show("  slowest", *times.max(axis=1))
    for name, task in {"select": select_page, "update": update_field, "add": add_item}.items():
        show(f"open, then {name}", *np.median(in_turns(freshly_opened(task), both, FRESH_CALLS), axis=1))


def search_one(items):
    return functools.partial(items.search, draw(1))


def compare_searching(unchanged, changed):
    """Half of the changed items are replaced, a quarter removed and a quarter new."""
    count = len(changed)
    both = (unchanged, changed)
    ratios = []
    for ids in np.array_split(rng.choice(count, int(CHANGED * count), replace=False), ROUNDS):
        quarter = len(ids) // 4
        changed.remove(ids[:quarter])
        changed.add(rows(len(ids) - 2 * quarter), ids=ids[2 * quarter :])
        changed.add(rows(quarter))
        before, after = np.median(in_turns(search_one, both, 40), axis=1)
        ratios.append(before / after)

    queries = draw(1000)
    rates = {
        "one at a time": 1 / np.median(in_turns(search_one, both, len(queries)), axis=1),
        "in batches of 1,000": len(queries)
        / np.median(in_turns(lambda items: functools.partial(items.search, queries), both, 7), axis=1),
    }
    print(f"\nQueries a second at {count:,} items, unchanged and with {CHANGED:.0%} changed")
    for name, (before, after) in rates.items():
        print(f"  {name:22}{before:9,.0f}{after:9,.0f}   ratio {after / before:.2f}")
    print(f"  one at a time, over all rounds: median ratio {np.median(ratios):.2f}, lowest {min(ratios):.2f}")
    print(f"  {'recall@10':22}{recall(unchanged, queries[:300]):9.3f}{recall(changed, queries[:300]):9.3f}")


def recall(items, queries):
    found = items.search(queries).ids
    true = items.search(queries, exact=True).ids
    return (found[:, :, None] == true[:, None]).any(axis=2).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--no-search", action="store_true", help="leave out the part on searching")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = {"learner": "none", "columns": FEATURES}
        small = Collection.build(rows(SMALL), path=Path(folder, "small"), **options)
        large = Collection.build(rows(arguments.items), path=Path(folder, "large"), **options)
        if not arguments.no_search:
            copy = shutil.copytree(large.path, Path(folder, "changed"))
            compare_searching(large, Collection.open(copy))
        compare_handling(small, large)


if __name__ == "__main__":
    main()
