"""Search through the public API, on one thread, against peers that are tuned to a recall@10 of 0.95.

python benchmarks/search.py [PART...] [--chroma PYTHON] [--plot FILE.png]

learned     Fashion-MNIST with labels, against HNSW on the pixels
plain       Fashion-MNIST with nothing learned, against FAISS's fast-scan
embeddings  sentence embeddings with nothing learned, against SymphonyQG, with the plugin and without
chroma      one query, with and without a filter, against embedded Chroma
bare        a batch and one query, against the same map and index called bare
threads     two threads against one
cold        a query from the shell, against importing FAISS

Peers are cached. So are collections, until simsearch's source changes.
"""

import argparse
import compileall
import functools
import hashlib
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import numpy as np
from common import CACHE, fashion, hardware, in_new_process, overlap, race
from dictionaries import embeddings
from peers import RECALL, K, peer, symphony_peer, true_hits
from threadpoolctl import threadpool_limits

import simsearch
from simsearch import Collection

SOURCE = Path(simsearch.__file__).parent
FAST_SCAN = "PCAR128,IVF256,PQ128x4fs,RFlat"
WIDE_FAST_SCAN = "IVF256,PQ192x4fs,RFlat"
SYMPHONIES = ({}, {"nbits": 8, "ef_construction": 64})
GROUPS = 20  # a filter on one of them passes 5%
CHROMA_EFFORTS = (10, 12, 14, 16, 20, 24, 32, 48, 64, 100)
RECALL_QUERIES = 2000
SINGLE_QUERIES = 500


class Benchmark:
    def __init__(self, options):
        self.options = options
        self.race = functools.partial(race, clock=getattr(time, options.clock), rounds=options.rounds)
        self.items, self.labels = (array[: options.items] for array in fashion("train"))
        self.queries, self.answers = (array[: options.queries] for array in fashion("t10k"))
        self.groups = np.arange(len(self.items)) % GROUPS

    def learned(self):
        """Fashion-MNIST with labels. Must: 5 times HNSW's speed, and 8.5 points more P@10."""
        peers = dict([peer("fashion", "HNSW16", self.items, self.queries, self.truth)])
        ours = {"default": self.default, "--learner neighbors": self.neighbors}
        points = self.compare(peers, ours, self.queries, self.truth, precision=True)
        if self.options.plot:
            plot(points, self.options.plot)

    def plain(self):
        """Fashion-MNIST with nothing learned. Must: 0.8 times the peer's speed."""
        peers = dict([peer("fashion", FAST_SCAN, self.items, self.queries, self.truth)])
        ours = {"default (standardised)": self.collection("plain", self.items), "--similarity euclidean": self.pixels}
        self.compare(peers, ours, self.queries, self.truth)

    def embeddings(self):
        """Sentence embeddings with nothing learned. Must, with plugins/symphony: 0.75 times SymphonyQG's speed."""
        items, queries = embeddings()
        items = items[: self.options.items]
        queries = queries[: self.options.queries]
        truth = true_hits("embeddings", items, queries)
        peers = [symphony_peer(items, queries, truth, **options) for options in SYMPHONIES]
        peers += [peer("embeddings", name, items, queries, truth) for name in ("HNSW16", WIDE_FAST_SCAN)]
        ours = {
            "default": self.collection("embeddings", items),
            "without the plugin": self.collection("scanned", items, index="fast-scan"),
        }
        self.compare(dict(filter(None, peers)), ours, queries, truth)

    def chroma(self):
        """One query on Fashion-MNIST's pixels. Must: 3 times Chroma's speed, and 10 times under a 5% filter."""
        if not self.options.chroma:
            print("  Skipped: give --chroma, the Python of an environment that has chromadb.")
            return
        queries = self.queries[:SINGLE_QUERIES]
        folder = CACHE / f"chroma-{len(self.items)}"
        folder.mkdir(exist_ok=True)
        for name, array in {"items": self.items, "groups": self.groups, "queries": queries}.items():
            np.save(folder / f"{name}.npy", array)
        script = Path(__file__).with_name("chroma_peer.py")
        for effort in CHROMA_EFFORTS:
            theirs = in_new_process(script, folder, effort, self.options.clock, python=self.options.chroma)
            if overlap(np.array(theirs["plain"]["ids"]), self.truth[: len(queries)]) >= RECALL:
                break
        print(f"  Chroma {theirs['version']}, ef_search {effort}")
        for name, where in {"plain": None, "filtered": {"label": 0}}.items():
            found = np.array(theirs[name]["ids"])
            asked = queries[: len(found)]
            search = functools.partial(self.pixels.search, where=where)
            truth = search(asked, exact=True).ids.astype(int)
            recall = overlap(np.vstack([search(query[None]).ids for query in asked]).astype(int), truth)
            seconds = self.race(one_by_one(search, asked))[0] / len(asked)
            print(
                f"  {name:9} {1e6 * seconds:6,.0f} µs at recall {recall:.3f}; Chroma "
                f"{1e6 * theirs[name]['seconds']:6,.0f} µs at {overlap(found, truth):.3f}: "
                f"{theirs[name]['seconds'] / seconds:.1f}x"
            )

    def bare(self):
        """The time over that of the same map and index, called bare. Must: 1.2 for a batch, 3.4 for one query."""
        singles = self.queries[:SINGLE_QUERIES]
        for name, collection in {"default": self.default, "--learner neighbors": self.neighbors}.items():
            direct = bare_search(collection)
            batches = [functools.partial(search, self.queries) for search in (collection.search, direct)]
            ours, theirs = self.race(*batches, rounds=3 * self.options.rounds)
            lone = [one_by_one(search, singles) for search in (collection.search, direct)]
            one, one_bare = self.race(*lone, rounds=5 * self.options.rounds)
            print(
                f"  {name:20} a batch {ours / theirs:.2f}x; "
                f"one query {one / one_bare:.2f}x ({1e6 * one / len(singles):.0f} µs)"
            )

    def threads(self):
        """The speed on two threads over that on one, from pairs of runs."""

        def seconds(threads, collection):
            with threadpool_limits(threads):
                return race(lambda: collection.search(self.queries), rounds=1)[0]

        for name, collection in {"default": self.default, "--similarity euclidean": self.pixels}.items():
            ratios = [seconds(1, collection) / seconds(2, collection) for _ in range(2 * self.options.rounds)]
            low, median, high = np.percentile(ratios, [25, 50, 75])
            print(f"  {name:24} {median:.2f}x in the median, {low:.2f} to {high:.2f} between the quartiles")

    def cold(self):
        """The time of `simsearch query` in a new process, over that of importing FAISS and Typer."""
        compileall.compile_dir(SOURCE, quiet=1)  # as installing it does
        small = self.collection("small", self.items[:16_000, 300:316], label=self.labels[:16_000], learner="neighbors")
        query = [Path(sys.executable).with_name("simsearch"), "query", "--id", "17"]
        commands = [[*query, small.path], [*query, self.neighbors.path], [sys.executable, "-c", "import faiss, typer"]]
        runs = [functools.partial(subprocess.run, command, check=True, capture_output=True) for command in commands]
        narrow, wide, floor = race(*runs, rounds=self.options.rounds)
        print(f"  {narrow / floor:.2f}x on 16 columns, {wide / floor:.2f}x on 784; the import takes {floor:.2f} s")

    @functools.cached_property
    def truth(self):
        return true_hits("fashion", self.items, self.queries)

    @functools.cached_property
    def default(self):
        return self.collection("default", self.items, label=self.labels)

    @functools.cached_property
    def neighbors(self):
        return self.collection("neighbors", self.items, label=self.labels, learner="neighbors")

    @functools.cached_property
    def pixels(self):
        options = {"learner": "none", "similarity": "euclidean", "settings": {"holdout": False}}
        return self.collection("pixels", self.items, label=self.groups, **options)

    def collection(self, name, items, **options):
        path = CACHE / f"collection-{name}-{len(items)}"
        stamp = path.with_suffix(".source")
        if not stamp.exists() or not (self.options.reuse or stamp.read_text() == source_digest()):
            start = time.process_time()
            Collection.build(items, path=path, force=True, **options)
            stamp.write_text(source_digest())
            print(f"  built {name} in {time.process_time() - start:.0f} CPU s")
        return Collection.open(path)

    def compare(self, peers, ours, queries, truth, precision=False):
        """Print each side's speed against the fastest peer's, and its recall of its own exact search."""
        runners = dict(peers)
        truths = dict.fromkeys(peers, truth)
        for name, collection in ours.items():
            facts = collection.info(thorough=False)
            title = f"{name}: {facts['learner']}, {facts['dimensions']} dimensions, {facts['index']}"
            runners[title] = lambda collection=collection: collection.search(queries, K).ids
            truths[title] = collection.search(queries[:RECALL_QUERIES], K, exact=True).ids.astype(int)
        seconds = self.race(*runners.values())
        points = {}
        for (name, runner), spent in zip(runners.items(), seconds, strict=True):
            found = runner().astype(int)
            recall = overlap(found[: len(truths[name])], truths[name])
            speed = len(queries) / spent
            line = f"  {name:72} {speed:8,.0f} queries/s {min(seconds[: len(peers)]) / spent:5.2f}x"
            line += f"  recall {recall:.3f}"
            if precision:
                points[name] = speed, (self.labels[found] == self.answers[:, None]).mean()
                gain = 100 * (points[name][1] - next(iter(points.values()))[1])
                line += f"  P@10 {points[name][1]:.3f} ({gain:+.1f})"
            print(line)
        return points


@functools.cache
def source_digest():
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCE.rglob("*.py")))).hexdigest()


def one_by_one(search, queries):
    return lambda: deque(map(search, queries[:, None]), maxlen=0)


def bare_search(collection):
    """The collection's own map and FAISS index, with nothing around them."""
    state = collection._state()
    (shard,) = state.shards
    embed = state.ranker.space.embed_queries
    index = shard.vector_index(state.ranker).index
    parameters = shard.tuning.kind.parameters(shard.tuning.effort)
    return lambda queries: index.search(embed(queries), K, params=parameters)


def plot(points, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name, point in points.items():
        axes.scatter(*point, color="gray" if name.startswith("FAISS") else "tab:blue")
        title = name.split(":")[0].split(" (")[0]
        axes.annotate(title, point, xytext=(0, 7), textcoords="offset points", ha="center", fontsize=8)
    axes.set(xscale="log", xlabel="queries per second, one thread", ylabel="P@10")
    axes.set_title("Fashion-MNIST, each at recall@10 ≥ 0.95")
    axes.margins(0.2)
    figure.savefig(path, dpi=110)


def main():
    parts = ["learned", "plain", "embeddings", "chroma", "bare", "threads", "cold"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--chroma", metavar="PYTHON", help="the Python of an environment that has chromadb")
    parser.add_argument("--plot", metavar="FILE", help="draw the part `learned`")
    parser.add_argument("--items", type=int, help="use only so many")
    parser.add_argument("--queries", type=int, help="use only so many")
    parser.add_argument("--rounds", type=int, default=7, help="of each race")
    parser.add_argument("--reuse", action="store_true", help="take cached collections even if the source has changed")
    parser.add_argument(
        "--clock",
        choices=["perf_counter", "process_time"],
        default="perf_counter",
        help="on a busy machine, the latter",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")

    CACHE.mkdir(exist_ok=True)
    print(hardware())
    benchmark = Benchmark(options)
    with threadpool_limits(1):
        for name in options.parts or parts:
            part = getattr(benchmark, name)
            print(part.__doc__, flush=True)
            part()


if __name__ == "__main__":
    main()
