"""Text search beside tantivy and bm25s, on 358,000 real texts: queries a second on one thread, and bytes on disk.

    apt-get install wordnet-base dict-gcide
    python benchmarks/words.py

The texts are WordNet's definitions, and GCIDE's paragraphs of five words or more. The queries are WordNet's example
sentences of three to nine words, asked one at a time for ten hits, and each only once. Every side's time includes
cutting and stemming them. tantivy does not count its matches. bm25s runs on Numba, and drops English stop words, which
the others search for. The peers get an environment of their own in .cache.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

from common import hardware, peak_bytes, peer_python
from dictionaries import GCIDE, WORDNET, corpus

OURS = {"words": {"word_weight": 1}, "default": {}}
K = 10
ROUNDS = 5
CHECKED_QUERIES = 300


def build_tantivy(texts, folder):
    import tantivy

    schema = tantivy.SchemaBuilder().add_text_field("text", stored=True, tokenizer_name="en_stem").build()
    index = tantivy.Index(schema, path=str(folder))
    writer = index.writer(1_000_000_000, 1)
    for text in texts:
        writer.add_document(tantivy.Document(text=text))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def search(query):
        words = " ".join(re.findall(r"\w+", query.lower()))  # the rest is its query language
        return searcher.search(index.parse_query(words, ["text"]), K, count=False).hits

    return search


def build_bm25s(texts, folder):
    import bm25s
    import Stemmer

    stemmer = Stemmer.Stemmer("english")

    def tokenize(some, **options):
        return bm25s.tokenize(some, stopwords="en", stemmer=stemmer, show_progress=False, **options)

    index = bm25s.BM25(backend="numba")
    index.index(tokenize(texts), show_progress=False)
    index.save(folder, show_progress=False)

    def search(query):
        [words] = tokenize([query], return_ids=False)
        return words and index.retrieve([words], k=K, show_progress=False, n_threads=1)

    return search


def build_ours(texts, folder, settings):
    from simsearch import Collection

    Collection.build(texts, settings=settings, path=folder)
    collection = Collection.open(folder)
    return lambda query, exact=False: collection.search([query], K, exact=exact)


def share_of_exact(search, queries):
    """A hit that ties with the tenth counts."""
    found = [search(query).scores[0] >= search(query, exact=True).scores[0, -1] - 1e-6 for query in queries]
    return sum(each.mean() for each in found) / len(found)


def serve(side, count):
    """Builds, and then times one round of new queries for each line that it is sent."""
    texts, queries = corpus()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        start = time.process_time()
        if side in OURS:
            search = build_ours(texts, folder / "texts", OURS[side])
        else:
            search = {"tantivy": build_tantivy, "bm25s": build_bm25s}[side](texts, folder)
        facts = {"texts": len(texts), "seconds": time.process_time() - start, "gigabytes": peak_bytes() / 1e9}
        stored = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        facts["disk"] = stored / sum(len(text.encode()) for text in texts)
        checked = queries[-CHECKED_QUERIES:]
        for query in checked:  # which also warms up
            search(query)
        facts["found"] = share_of_exact(search, checked) if side in OURS else None
        print(json.dumps(facts), flush=True)
        for number, _ in enumerate(sys.stdin):
            start = time.process_time()
            for query in queries[number * count : (number + 1) * count]:
                search(query)
            print(time.process_time() - start, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--queries", type=int, default=400, help="in each of five rounds")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve, options.queries)
        return
    if not (GCIDE.exists() and (WORDNET / "data.noun").exists()):
        print("Skipped: install Debian's wordnet-base and dict-gcide.")
        return
    peers = peer_python("words", "tantivy", "bm25s", "numba", "PyStemmer")
    sides = {}
    facts = {}
    for side in ("tantivy", "bm25s", *OURS):
        command = [sys.executable if side in OURS else peers, __file__, "--serve", side, f"--queries={options.queries}"]
        sides[side] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        facts[side] = json.loads(sides[side].stdout.readline())
    seconds = dict.fromkeys(sides, 0.0)
    for _ in range(ROUNDS):  # they take turns, so that a busy moment costs all alike
        for side, process in sides.items():
            print(file=process.stdin, flush=True)
            seconds[side] += float(process.stdout.readline())
    print(f"{hardware()}\n{facts['default']['texts']:,} texts")
    print(
        f"{'':8} {'build s':>8} {'peak GB':>8} {'disk/text':>10} {'queries/s':>10} {'to tantivy':>11} {'of exact':>9}"
    )
    for side, own in facts.items():
        sides[side].communicate()
        build = f"{own['seconds']:8.1f} {own['gigabytes']:8.2f} {own['disk']:9.1f}×"
        speed = f"{ROUNDS * options.queries / seconds[side]:10.0f} {seconds['tantivy'] / seconds[side]:10.2f}×"
        print(f"{side:8} {build} {speed} {format(own['found'], '9.1%') if side in OURS else ''}")


if __name__ == "__main__":
    main()
