"""Times embedded Chroma for search.py, in a Python that has it: chroma_peer.py FOLDER EF_SEARCH CLOCK

FOLDER holds items.npy, groups.npy and queries.npy. The database is built there once. Telemetry is off.
"""

import json
import sys
import time
from pathlib import Path

import chromadb
import numpy as np

K = 10
ADD_ROWS = 5000
FILTERED_QUERIES = 50
ROUNDS = 3


def open_collection(folder, effort):
    settings = chromadb.Settings(anonymized_telemetry=False)
    client = chromadb.PersistentClient(str(folder / "database"), settings=settings)
    collection = client.get_or_create_collection("items", embedding_function=None)
    collection.modify(configuration={"hnsw": {"ef_search": effort}})  # before the graph is loaded
    items = np.load(folder / "items.npy", mmap_mode="r")
    groups = np.load(folder / "groups.npy").tolist()
    for start in range(collection.count(), len(items), ADD_ROWS):
        rows = range(start, min(start + ADD_ROWS, len(items)))
        metadatas = [{"group": groups[row]} for row in rows]
        collection.add([str(row) for row in rows], np.array(items[start : rows.stop]), metadatas)
    return collection


def measure(collection, queries, where, clock):
    best = float("inf")
    for _ in range(ROUNDS):
        start = clock()
        answers = [collection.query(query[None], n_results=K, where=where, include=["distances"]) for query in queries]
        best = min(best, clock() - start)
    return {"seconds": best / len(queries), "ids": [list(map(int, answer["ids"][0])) for answer in answers]}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    collection = open_collection(folder, int(sys.argv[2]))
    queries = np.load(folder / "queries.npy")
    clock = getattr(time, sys.argv[3])
    plain = measure(collection, queries, None, clock)
    filtered = measure(collection, queries[:FILTERED_QUERIES], {"group": 0}, clock)
    print(json.dumps({"version": chromadb.__version__, "plain": plain, "filtered": filtered}))
