"""Indexes as a careful user would tune them: the quickest setting that reaches the recall. They are cached."""

import json
import time

import faiss
import numpy as np
from common import CACHE, overlap, race

K = 10
RECALL = 0.95
TUNING_QUERIES = 2000
PROBES = (3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 32, 48, 64)
SHORTLISTS = (10, 12, 14, 16, 18, 20, 24, 28, 32, 36, 40, 50, 64, 80)
TIMED_SETTINGS = 4  # with more probes than these, a shorter list no longer pays


def true_hits(name, items, queries):
    path = CACHE / f"{name}-{len(items)}-{len(queries)}-truth.npy"
    if not path.exists():
        center = items.mean(axis=0)
        np.save(path, faiss.knn(queries - center, items - center, K)[1])
    return np.load(path)


def peer(name, factory, items, queries, truth):
    """(a title, a function that searches all the queries). None if no setting reaches the recall."""
    path = CACHE / f"{name}-{len(items)}-{factory}.faiss"
    settings_path = path.with_suffix(f".{len(queries)}.json")
    if not path.exists():
        index = faiss.index_factory(items.shape[1], factory)
        index.train(items[::2])
        index.add(items)
        faiss.write_index(index, str(path))
    index = faiss.read_index(str(path))
    if not settings_path.exists():
        tune = _tune_graph if "HNSW" in factory else _tune_lists
        settings_path.write_text(json.dumps(tune(index, queries, truth)))
    settings = json.loads(settings_path.read_text())
    if settings is None:
        return None
    _apply(index, **settings)
    shown = ", ".join(f"{name} {value}" for name, value in settings.items())
    return f"FAISS {factory} ({shown})", lambda: index.search(queries, K)[1]


def symphony_peer(items, queries, truth, **options):
    """As `peer`, for rabitqlib's SymphonyQG called bare."""
    from rabitqlib import SymqgIndex

    path = CACHE / "-".join(map(str, ["symphony", len(items), *options.values()]))
    if not path.exists():
        index = SymqgIndex(items.shape[1], seed=0, **options)
        index.add(items)
        index.save(path)
    index = SymqgIndex.load(path)
    for effort in range(K, 200):
        if overlap(index.search(queries, K, effort)[0], truth) >= RECALL:
            return f"SymphonyQG, {index.nbits} bits (ef_search {effort})", lambda: index.search(queries, K, effort)[0]  # noqa: B023
    return None


def _apply(index, effort=None, probes=None, refined=None):
    if effort:
        index.hnsw.efSearch = effort
    else:
        faiss.extract_index_ivf(index).nprobe = probes
        index.k_factor = (refined + 0.5) / K  # FAISS rounds the product down


def _tune_graph(index, queries, truth):
    for effort in range(10, 200, 2):
        index.hnsw.efSearch = effort
        if overlap(index.search(queries, K)[1], truth) >= RECALL:
            return {"effort": effort}
    return None


def _tune_lists(index, queries, truth):
    """For each number of probes, the shortest list to refine that reaches the recall. Those are then timed."""
    candidates = []
    for probes in PROBES:
        faiss.extract_index_ivf(index).nprobe = probes
        found = index.base_index.search(queries, SHORTLISTS[-1])[1]
        lengths = [length for length in SHORTLISTS if overlap(found[:, :length], truth) >= RECALL]
        if lengths:
            candidates.append({"probes": probes, "refined": lengths[0]})
        if len(candidates) == TIMED_SETTINGS:
            break
    if not candidates:
        return None

    def runner(settings):
        def run():
            _apply(index, **settings)
            index.search(queries[:TUNING_QUERIES], K)

        return run

    return candidates[int(np.argmin(race(*map(runner, candidates), rounds=3, clock=time.process_time)))]
