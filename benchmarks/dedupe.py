"""Matching with no labels: F1 beside two peers, and how `simsearch dedupe FILE --csv` grows with the file.

python benchmarks/dedupe.py [--rows 100000 1000000] [--sets chicago abt-buy] [--splink-python PATH]

The sets need SIMSEARCH_DATA. Splink is installed in an environment of its own.
"""

import argparse
import contextlib
import functools
import itertools
import json
import tempfile
import time
from pathlib import Path

from common import data_folder, hardware, in_new_process, peak_bytes, peer_python
from real_data import column, file_in, pair_f1, read_rows, unlabelled, write_rows

LISTS = ("chicago", "citations", "musicbrainz", "patstat")
CATALOGUES = ("fodors-zagat", "dblp-acm-tables", "abt-buy", "amazon-google-tables")
# The two columns on which Splink's EM is blocked. It is not meant for a title and prose, and fails on patstat.
SPLINK_KEYS = {
    "chicago": ("phone", "address"),
    "citations": ("title", "author"),
    "musicbrainz": ("title", "album"),
    "fodors-zagat": ("phone", "name"),
    "dblp-acm-tables": ("title", "authors"),
}


def run_simsearch(source, target):
    from simsearch.cli import main

    with Path(target).open("w", newline="") as file, contextlib.redirect_stdout(file):
        try:
            main(["dedupe", source, "--csv"])
        except SystemExit as ended:
            if ended.code:
                raise


def run_splink(name, target, *sources):
    """As its tutorial has it: u from random pairs, and m by expectation-maximisation. Writes the scored pairs."""
    import pandas
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on
    from splink import comparison_library as compared

    frames = [pandas.read_csv(source, dtype=str) for source in sources]
    columns = list(frames[0].columns.drop("id"))
    for frame, each in itertools.product(frames, columns):
        words = frame[each].str.lower().str.replace(r"[^\w ]", "", regex=True).str.split()
        frame[each] = words.str.join(" ").replace("", None)
    keys = SPLINK_KEYS[name]
    settings = SettingsCreator(
        link_type="dedupe_only" if len(frames) == 1 else "link_only",
        unique_id_column_name="id",
        comparisons=[
            compared.JaroWinklerAtThresholds(each, [0.92, 0.85, 0.7]).configure(term_frequency_adjustments=True)
            for each in columns
        ],
        blocking_rules_to_generate_predictions=[block_on(f'substr("{key}", 1, 6)') for key in keys],
    )
    database = DuckDBAPI()
    linker = Linker([database.register(frame) for frame in frames], settings)
    linker.training.estimate_probability_two_random_records_match([block_on(*keys)], recall=0.5)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for key in keys:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(key))
    found = linker.inference.predict(threshold_match_probability=0.01).as_pandas_dataframe()
    found[["id_l", "id_r", "match_probability"]].to_csv(target, index=False)


def measure(source, truth):
    """The whole command, from the start of Python to the written file."""
    target = source.with_name("clusters.csv")
    start = time.perf_counter()
    figures = in_new_process(__file__, "--run", "simsearch", source, target)
    seconds = time.perf_counter() - start
    found = column(read_rows(target), "cluster")
    print(
        f"| {len(truth):,} | {pair_f1(found, truth):.3f} | {seconds:.1f} | {figures['cpu']:.1f} "
        f"| {figures['peak'] / 2**30:.2f} |",
        flush=True,
    )
    return seconds


def cosine_pairs(tables):
    """(id, id, cosine) of each row's nearest 30 in the last table, by TF-IDF of the whole row's 3- and 4-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import NearestNeighbors

    texts = [[" ".join(cell for name, cell in row.items() if name != "id") for row in rows] for rows in tables]
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True).fit(itertools.chain(*texts))
    index = NearestNeighbors(n_neighbors=30, metric="cosine").fit(grams.transform(texts[-1]))
    nearest = zip(tables[0], *index.kneighbors(grams.transform(texts[0])), strict=True)
    return [
        (row["id"], tables[-1][place]["id"], 1 - distance)
        for row, distances, places in nearest
        for distance, place in zip(distances, places, strict=True)
    ]


def clustered_f1(pairs, rows):
    """Of the connected components."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(column(rows, "id"))
    for one, other in pairs:
        sets.merge(one, other)
    return pair_f1([sets[row["id"]] for row in rows], column(rows, "label"))


def linked_f1(pairs, truth):
    """One to one, with the earlier pairs first."""
    found = set()
    taken = set()
    for pair in pairs:
        if taken.isdisjoint(enumerate(pair)):
            taken.update(enumerate(pair))
            found.add(frozenset(pair))
    return 2 * len(found & truth) / (len(found) + len(truth))


def at_best_threshold(scored, f1_of):
    """This peeks at the truth, which favours the peer."""
    scored = sorted(scored, key=lambda pair: -pair[2])
    thresholds = [*(step / 20 for step in range(2, 20)), 0.99, 0.999, 0.99999]
    return max(f1_of([pair[:2] for pair in scored if pair[2] >= least]) for least in thresholds)


def beside_peers(name, folder, python):
    import simsearch

    data = data_folder() / name
    if name in LISTS:
        rows = read_rows(file_in(data, "records"))
        tables = [unlabelled(rows)]
        f1_of = functools.partial(clustered_f1, rows=rows)
    else:
        tables = [read_rows(file_in(data, stem)) for stem in ("queries", "items")]
        files = [*data.glob("matches.*"), *data.glob("*-pairs.*")]
        truth = {frozenset((pair["id_a"], pair["id_b"])) for file in files for pair in read_rows(file)}
        f1_of = functools.partial(linked_f1, truth=truth)
    sources = [write_rows(folder / f"table-{number}", rows) for number, rows in enumerate(tables)]

    start = time.perf_counter()
    if name in LISTS:
        ours = pair_f1(simsearch.dedupe(sources[0]).clusters, column(rows, "label"))
    else:
        found = simsearch.Collection.build(sources[1]).match(sources[0], one_to_one=True)
        ours = f1_of([pair for pair in zip(found.queries, found.ids, strict=True) if pair[1] is not None])
    cells = [
        f"{ours:.3f}",
        f"{time.perf_counter() - start:.0f}",
        f"{at_best_threshold(cosine_pairs(tables), f1_of):.3f}",
    ]
    if name in SPLINK_KEYS:
        start = time.perf_counter()
        in_new_process(__file__, "--run", "splink", name, folder / "pairs.csv", *sources, python=python)
        seconds = time.perf_counter() - start
        scored = [
            (row["id_l"], row["id_r"], float(row["match_probability"])) for row in read_rows(folder / "pairs.csv")
        ]
        cells += [f"{at_best_threshold(scored, f1_of):.3f}", f"{seconds:.0f}"]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def growth(counts, folder):
    import pyarrow.csv
    from records import generate

    print("\n| Generated customers | F1 | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|---|")
    times = []
    for count in counts:
        table, truth = generate(count)
        pyarrow.csv.write_csv(table, folder / "customers.csv")
        del table
        times.append(measure(folder / "customers.csv", truth.tolist()))
    print(f"\n{counts[-1] / counts[0]:g} times the rows took {times[-1] / times[0]:.1f} times as long.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--sets", nargs="*", default=LISTS + CATALOGUES)
    parser.add_argument("--splink-python", help="the Python of an environment that has Splink 5 and pandas")
    parser.add_argument("--run", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        tool, *given = arguments.run
        {"simsearch": run_simsearch, "splink": run_splink}[tool](*given)
        print(json.dumps({"cpu": time.process_time(), "peak": peak_bytes()}))
        return

    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        if arguments.rows:
            growth(arguments.rows, Path(folder))
        if arguments.sets:
            python = arguments.splink_python or peer_python("splink", "splink==5.0.0", "pandas")
            print("\n| Data | simsearch | Seconds | TF-IDF | Splink | Seconds |\n|---|---|---|---|---|---|")
            for name in arguments.sets:
                beside_peers(name, Path(folder), python)


if __name__ == "__main__":
    main()
