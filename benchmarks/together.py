"""Learning from baskets: the quality and the cost, beside EASE, implicit's ALS and the best sellers.

python benchmarks/together.py [--sets retail] [--events 5000000]

Given one item of a test basket, are its ten hits among the others? The events of a tenth of the items are held back, so
those are known only by their columns. The sets need SIMSEARCH_DATA. implicit is installed in an environment of its own.
"""

import argparse
import csv
import itertools
import json
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import data_folder, hardware, in_new_process, peak_bytes, peer_python
from real_data import column, file_in, read_rows, write_rows

K = 10
QUERIES = 3000
GENERATED_ITEMS = 100_000


def event_matrix(ids, events):
    from scipy import sparse

    places = {id: place for place, id in enumerate(ids)}
    baskets = np.unique(column(events, "basket"), return_inverse=True)[1]
    cells = baskets.astype(np.int32), np.array([places[event["id"]] for event in events], np.int32)
    return sparse.csr_matrix((np.ones(len(events), np.float32), cells), (baskets.max() + 1, len(ids))).sign()


def best_of(scores, asked):
    scores[np.arange(len(asked)), asked] = -np.inf
    return np.argsort(-scores, axis=1, kind="stable")[:, :K]


def best_sellers(matrix):
    yield lambda asked: best_of(np.tile(np.asarray(matrix.sum(axis=0)), (len(asked), 1)), asked)


def ease(matrix):
    """Steck (2019)."""
    for penalty in (100, 1000, 10_000, 100_000):
        inverse = np.linalg.inv((matrix.T @ matrix).toarray() + penalty * np.eye(matrix.shape[1], dtype=np.float32))
        yield lambda asked, inverse=inverse: best_of(-inverse[asked] / np.diag(inverse), asked)


def als(matrix):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # as it asks, since it has threads of its own
    for factors, penalty in itertools.product((32, 128), (0.05, 30)):
        model = AlternatingLeastSquares(factors, penalty, random_state=0)
        model.fit(matrix, show_progress=False)

        def search(asked, model=model):
            found = model.similar_items(asked, K + 1)[0]
            return np.array([row[row != own][:K] for own, row in zip(asked, found, strict=True)])

        yield search


def run_peer(name, items, events, asked):
    """For each of the peer's settings: the seconds that it took to fit, and its hits."""
    ids = column(read_rows(Path(items)), "id")
    matrix = event_matrix(ids, read_rows(Path(events)))
    places = np.array(json.loads(Path(asked).read_text()))
    runs = []
    start = time.perf_counter()
    for search in {"best sellers": best_sellers, "EASE": ease, "implicit ALS": als}[name](matrix):
        seconds = time.perf_counter() - start
        runs.append({"seconds": seconds, "hits": np.array(ids)[search(places)].tolist()})
        start = time.perf_counter()
    return runs


def run_simsearch(items, events, asked):
    from simsearch import Collection

    start = time.perf_counter()
    collection = Collection.build(items, events=events, by=events and "basket")
    seconds = time.perf_counter() - start
    return [{"seconds": seconds, "hits": collection.similar_to(asked, K).ids.tolist()}]


def ndcg(hits, others):
    discounts = 1 / np.log2(np.arange(K) + 2)
    return discounts @ [hit in others for hit in hits] / discounts[: len(others)].sum()


def questions(events, wanted, draw):
    """(an item, the others of its basket), for some of the events of the `wanted` items."""
    baskets = defaultdict(dict)
    for event in events:
        baskets[event["basket"]][event["id"]] = None
    every = [(item, basket) for basket in baskets.values() if len(basket) > 1 for item in basket if item in wanted]
    return [(item, basket.keys() - {item}) for item, basket in draw.sample(every, min(len(every), QUERIES))]


def compare(folder, scratch):
    items = file_in(folder, "items")
    ids = column(read_rows(items), "id")
    draw = random.Random(0)
    new = set(draw.sample(ids, len(ids) // 10))
    known_events = [event for event in read_rows(file_in(folder, "train-events")) if event["id"] not in new]
    events = write_rows(scratch / "events", known_events)
    test = read_rows(file_in(folder, "test-events"))
    of_known = questions(test, set(ids) - new, draw)
    of_new = questions(test, new, draw)
    asked = sorted({item for item, _ in of_known + of_new})
    places = {id: place for place, id in enumerate(ids)}
    (scratch / "asked.json").write_text(json.dumps([places[id] for id in asked]))

    def figures(run):
        hits = dict(zip(asked, run["hits"], strict=True))
        distinct = {item for item, _ in of_known}
        variety = len({hit for item in distinct for hit in hits[item]}) / len(distinct)
        means = [np.mean([ndcg(hits[item], others) for item, others in each]) for each in (of_known, of_new)]
        return (*means, variety, run["seconds"])

    def peer(name):
        python = peer_python("implicit", "implicit")
        return in_new_process(__file__, "--peer", name, items, events, scratch / "asked.json", python=python)

    runs = {name: peer(name) for name in ("best sellers", "implicit ALS", "EASE")}
    runs["columns alone"] = run_simsearch(items, None, asked)
    runs["simsearch"] = run_simsearch(items, events, asked)
    print(f"\n{folder.name:16}{'NDCG@10':>9}{'new items':>11}{'variety':>9}{'seconds':>9}")
    for name, own in runs.items():  # a peer is given the settings that do best on the test, which a user cannot know
        print("{:16}{:9.3f}{:11.3f}{:9.2f}{:9.1f}".format(name, *max(map(figures, own))), flush=True)


def generate(scratch, count):
    """Items in 500 families, and baskets of about five items from one family."""
    rng = np.random.default_rng(0)
    size = GENERATED_ITEMS // 500
    words = ["".join(rng.choice(list("abcdefghilmnoprstu"), 6)) for _ in range(3000)]
    names = [" ".join([words[item // size], *rng.choice(words, 4)]) for item in range(GENERATED_ITEMS)]
    items = write_rows(scratch / "items", [{"id": f"sku{item}", "name": name} for item, name in enumerate(names)])
    baskets = np.sort(rng.integers(count // 5, size=count))
    chosen = rng.integers(500, size=count // 5)[baskets] * size + (size * rng.random(count) ** 3).astype(int)
    with (scratch / "events.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["basket", "id"])
        writer.writerows((f"order{basket}", f"sku{item}") for basket, item in zip(baskets, chosen, strict=True))
    return items, scratch / "events.csv"


def build_large(items, events, out):
    from simsearch import Collection

    start = time.perf_counter()
    Collection.build(items, events=events, by="basket", path=out)
    return time.perf_counter() - start, peak_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", nargs="*", default=["retail"])
    parser.add_argument("--events", type=int, default=5_000_000, help="generated, for the time and memory; 0 skips it")
    parser.add_argument("--peer", nargs=4, help=argparse.SUPPRESS)
    parser.add_argument("--large", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.peer or given.large:
        print(json.dumps(run_peer(*given.peer) if given.peer else build_large(*given.large)))
        return
    print(hardware())
    for name in given.sets:
        with tempfile.TemporaryDirectory() as scratch:
            compare(data_folder() / name, Path(scratch))
    if given.events:
        with tempfile.TemporaryDirectory() as scratch:
            files = generate(Path(scratch), given.events)
            seconds, peak = in_new_process(__file__, "--large", *files, Path(scratch, "out"))
        print(f"\n{given.events:,} events on {GENERATED_ITEMS:,} items: {seconds:.0f} s, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
