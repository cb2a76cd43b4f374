"""Sentence embeddings of every text in the data folder, for the search benchmark.

They take some minutes to compute, so they are cached.
"""

import csv

import numpy as np
from common import CACHE, data_folder

from simsearch import Collection

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXT_COLUMNS = ("text", "title", "name")
NOT_LANGUAGE = ("splice",)  # its texts are DNA
QUERIES = 5000


def all_texts():
    """The distinct texts, in the order of their files."""
    texts = {}
    for path in sorted(data_folder().glob("*/*.csv")):
        if path.parent.name in NOT_LANGUAGE:
            continue
        with path.open(encoding="utf-8", newline="") as file:
            rows = csv.DictReader(file)
            for column in set(TEXT_COLUMNS) & set(rows.fieldnames):
                texts |= dict.fromkeys(row[column] for row in rows if row[column].strip())
    return list(texts)


def embeddings():
    """(items, queries): unit vectors, of which a random few are held out as the queries."""
    path = CACHE / "embeddings.npy"
    if not path.exists():
        texts = all_texts()
        model = Collection.build(texts[:20], text_model=MODEL, learner="none")
        CACHE.mkdir(exist_ok=True)
        np.save(path, model.transform(texts))
    vectors = np.random.default_rng(0).permutation(np.load(path))
    return vectors[QUERIES:], vectors[:QUERIES]
