"""Builds and searches a folder of Parquet files on one worker and on two. Linux only, for /proc.

python benchmarks/sharding.py [ITEMS]

10,000,000 items need 11 GB in the temporary folder, which is removed afterwards.
"""

import argparse
import logging
import math
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import peak_bytes
from distributed import Client, LocalCluster

from simsearch import Collection

WIDTH = 64
CLUSTERS = 1000
CLASSES = 50
FILE_ROWS = 250_000
SHARD_ROWS = 500_000
QUERIES = 4096
CHECKED = 100
OPTIONS = {"label": "label", "learner": "mahalanobis", "index": "ivf"}
KINDS = ("rows", "vectors", "index", "items")


def draw(count, seed):
    """(vectors, labels) from overlapping clusters, several to a class."""
    centres = np.random.default_rng(0).standard_normal((CLUSTERS, WIDTH), np.float32)
    rng = np.random.default_rng([1, seed])
    clusters = rng.integers(CLUSTERS, size=count)
    return centres[clusters] + rng.standard_normal((count, WIDTH), np.float32), clusters % CLASSES


def write_data(folder, items):
    folder.mkdir()
    for start in range(0, items, FILE_ROWS):
        vectors, labels = draw(min(FILE_ROWS, items - start), start + 1)
        table = pa.table({"vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), WIDTH), "label": labels})
        pq.write_table(table, folder / f"{start:012}.parquet", compression="none", use_dictionary=False)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def measure(folder, workers, shards):
    queries, _ = draw(QUERIES, 0)
    path = folder / "collection"
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        local_directory=folder,
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster) as client:
        items, build = timed(
            lambda: Collection.build(folder / "data", **OPTIONS, shards=shards, cluster=client, path=path)
        )
        first = timed(lambda: items.search(queries[:1]))[1]  # every worker verifies its files
        hits, search = min((timed(lambda: items.search(queries)) for _ in range(2)), key=lambda run: run[1])
        found = {"build": build, "first": first, "search": search}
        if workers == 2:
            true = items.search(queries[:CHECKED], exact=True).ids
            found["recall"] = np.mean([np.isin(*pair) for pair in zip(true, hits.ids, strict=False)])
        found["peak"] = max(client.run(peak_bytes).values())
    found["dimensions"] = items.transform(queries[:1]).shape[1]
    for kind in KINDS:
        found[kind] = sum(file.stat().st_size for file in path.glob(f"parts/{kind}-*"))
    shutil.rmtree(path)
    print(
        f"workers {workers}: build {build:.1f} s, first query {first:.1f} s, "
        f"{QUERIES / search:,.0f} queries/s, peak of a worker {found['peak'] / 1e9:.2f} GB",
        flush=True,
    )
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("items", nargs="?", type=int, default=10_000_000)
    items = parser.parse_args().items
    shards = 2 * math.ceil(items / SHARD_ROWS / 2)
    print(f"{items:,} × {WIDTH} in {shards} shards", flush=True)
    with tempfile.TemporaryDirectory(prefix="simsearch-") as name:
        write_data(Path(name, "data"), items)
        vectors, labels = draw(500, 0)
        Collection.build(vectors, label=labels, learner="mahalanobis")  # so that neither build pays for imports
        one, two = (measure(Path(name), workers, shards) for workers in (1, 2))
    sizes = {kind: two[kind] / items for kind in KINDS}
    print("two workers against one:", ", ".join(f"{job} {one[job] / two[job]:.2f}×" for job in ("build", "search")))
    print(f"recall@10 {two['recall']:.3f} in {two['dimensions']} dimensions")
    print(f"peak of this process {peak_bytes() / 1e9:.2f} GB")
    print("For each item:")
    print(f"  disk    {sum(sizes.values()):.0f} bytes:", ", ".join(f"{k} {size:.0f}" for k, size in sizes.items()))
    print(f"  memory  {sizes['index'] + sizes['items']:.0f} bytes that searches read (index and items)")
    print(f"  build   {one['build'] / items:.2e} worker-seconds")
    print(f"  search  {one['search'] / QUERIES / items:.2e} worker-seconds a query")


if __name__ == "__main__":
    main()
