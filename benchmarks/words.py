"""Text search beside bm25s, on generated short texts: queries a second on one thread, and the build's time and memory.

    pip install --no-deps --target .cache/bm25s bm25s
    PYTHONPATH=.cache/bm25s python benchmarks/words.py [--sizes 100000 1000000]

Every side's time includes cutting and stemming the queries. bm25s runs as it is installed by default, on NumPy, and
drops English stop words, which simsearch searches for like any others.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from common import hardware, in_new_process, peak_bytes

COMMON_WORDS = "the of and to a in is for that it on with as at by be this are or not"
LETTERS = "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvk"
VOCABULARY = 200_000
SIDES = {"bm25s": None, "words": {"word_weight": 1}, "default": {}}
K = 10


def texts(count, seed, words=(6, 15)):
    """Words follow Zipf's law, and the commonest are English stop words."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list(LETTERS), (VOCABULARY, 9)).view("U9").ravel().tolist()
    made = [word[:length] for word, length in zip(letters, rng.integers(4, 10, VOCABULARY), strict=True)]
    vocabulary = np.array(COMMON_WORDS.split() + made, object)
    chances = 1 / np.arange(1, len(vocabulary) + 1)
    rng = np.random.default_rng(seed)
    ends = rng.integers(*words, count).cumsum()
    drawn = vocabulary[rng.choice(len(vocabulary), ends[-1], p=chances / chances.sum())]
    return [" ".join(drawn[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


def build_bm25s(items):
    import bm25s
    import Stemmer

    def tokenize(some):
        return bm25s.tokenize(some, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)

    index = bm25s.BM25()
    index.index(tokenize(items), show_progress=False)
    return lambda queries: index.retrieve(tokenize(queries), k=K, show_progress=False)


def build_ours(items, settings, folder):
    from simsearch import Collection

    collection = Collection.build(items, settings=settings, path=folder)
    return lambda queries: collection.search(queries, K)


def rate(search, batches):
    """Queries a second of CPU time, at the best of three rounds."""
    times = []
    for _ in range(3):
        start = time.process_time()
        for batch in batches:
            search(batch)
        times.append(time.process_time() - start)
    return sum(map(len, batches)) / min(times)


def measure(side, size, query_count):
    items = texts(size, seed=1)
    queries = texts(query_count, seed=2, words=(3, 9))
    with tempfile.TemporaryDirectory() as scratch:
        start = time.process_time()
        search = build_bm25s(items) if side == "bm25s" else build_ours(items, SIDES[side], Path(scratch, "texts"))
        built = {"seconds": time.process_time() - start, "gigabytes": peak_bytes() / 1e9}
        alone = [[query] for query in queries[: query_count // 4]]
        return built | {"batch": rate(search, [queries]), "alone": rate(search, alone)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.sides[0], options.sizes[0], options.queries)))
        return
    print(hardware())
    print(f"{'texts':>10} {'':8} {'build s':>8} {'peak GB':>8} {'batch q/s':>10} {'lone q/s':>9} {'to bm25s':>13}")
    for size in options.sizes:
        peer = None
        for side in options.sides:
            found = in_new_process(
                __file__, "--measure", "--sides", side, "--sizes", size, "--queries", options.queries
            )
            peer = found if side == "bm25s" else peer
            ratios = " ".join(f"{found[form] / peer[form]:5.2f}×" for form in ("batch", "alone")) if peer else ""
            build = f"{found['seconds']:8.1f} {found['gigabytes']:8.2f}"
            print(f"{size:10,} {side:8} {build} {found['batch']:10.0f} {found['alone']:9.0f} {ratios}", flush=True)


if __name__ == "__main__":
    main()
