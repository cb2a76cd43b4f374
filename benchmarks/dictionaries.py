"""Real texts from Debian's wordnet-base and dict-gcide, and their sentence embeddings."""

import gzip
import random
import re
from pathlib import Path

import numpy as np
from common import CACHE

WORDNET = Path("/usr/share/wordnet")
GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
MODEL = "Xenova/all-MiniLM-L6-v2"
EMBEDDED = 125_000
QUERIES = 5000


def corpus():
    """(texts, queries)."""
    texts = []
    queries = []
    for part in ("noun", "verb", "adj", "adv"):
        for line in (WORDNET / f"data.{part}").read_text().splitlines():
            if gloss := line.partition(" | ")[2]:
                texts.append(gloss.partition('; "')[0].strip())
                queries += [each for each in re.findall(r'"([^"]+)"', gloss) if 3 <= len(each.split()) <= 9]
    dictionary = gzip.decompress(GCIDE.read_bytes()).decode(errors="ignore")
    dictionary = re.sub(r"\[[^\[\]]*\]|\\[^\\\n]*\\", "", dictionary)  # sources, etymologies and pronunciations
    paragraphs = map(str.split, re.split(r"\n\s*\n", dictionary))
    texts += [" ".join(words) for words in paragraphs if len(words) >= 5]
    queries = list(dict.fromkeys(queries))
    random.Random(0).shuffle(queries)
    return list(dict.fromkeys(texts)), queries


def embeddings():
    """(items, queries): unit vectors, of which a random few are held out as the queries. They are slow, so cached."""
    path = CACHE / f"embeddings-{EMBEDDED}.npy"
    if not path.exists():
        from simsearch import Collection  # the peers' environments import this module too

        texts = corpus()[0][:EMBEDDED]
        model = Collection.build(texts[:20], text_model=MODEL, learner="none")
        CACHE.mkdir(exist_ok=True)
        np.save(path, model.transform(texts))
    vectors = np.random.default_rng(0).permutation(np.load(path))
    return vectors[QUERIES:], vectors[:QUERIES]
