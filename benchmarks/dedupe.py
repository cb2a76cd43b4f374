"""De-duplication: how `simsearch dedupe FILE --csv` grows with the file, and its F1 and time beside Splink's.

python benchmarks/dedupe.py [--rows 100000 1000000] [--splink-python PATH]

The comparison with Splink needs SIMSEARCH_DATA. Splink is installed in an environment of its own.
"""

import argparse
import contextlib
import csv
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import hardware, in_new_process, peak_bytes

SPLINK = Path(__file__).parents[1] / ".cache/splink"


def pair_f1(found, true):
    """Over the pairs of rows that share a cluster."""

    def pairs(clusters):
        return sum(math.comb(size, 2) for size in Counter(clusters).values())

    return 2 * pairs(zip(found, true, strict=True)) / (pairs(found) + pairs(true))


def run_simsearch(source, target):
    from simsearch.cli import main

    with Path(target).open("w", newline="") as file, contextlib.redirect_stdout(file):
        try:
            main(["dedupe", source, "--csv"])
        except SystemExit as ended:
            if ended.code:
                raise


def run_splink(source, target):
    """With no labels, as its tutorial has it: u from random pairs, and m by expectation-maximisation."""
    import pandas
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on
    from splink import comparison_library as compared

    frame = pandas.read_csv(source, dtype=str)
    for column in ("name", "address"):
        frame[column] = frame[column].str.lower().str.replace(r"[^\w ]", "", regex=True).str.split().str.join(" ")
    settings = SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        comparisons=[
            compared.JaroWinklerAtThresholds("name", [0.92, 0.85, 0.7]),
            compared.LevenshteinAtThresholds("address", [2, 5, 8]),
            compared.ExactMatch("zip").configure(term_frequency_adjustments=True),
            compared.LevenshteinAtThresholds("phone", 1),
        ],
        blocking_rules_to_generate_predictions=[
            block_on(key) for key in ("phone", "zip", "substr(name, 1, 6)", "substr(address, 1, 4)")
        ],
    )
    linker = Linker(DuckDBAPI().register(frame), settings)
    linker.training.estimate_probability_two_random_records_match([block_on("address", "phone")], recall=0.5)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for column in ("phone", "address"):
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(linker.inference.predict(), 0.95)
    found = clusters.as_pandas_dataframe().set_index("id")["cluster_id"]
    found[frame["id"]].rename("cluster").to_csv(target)


def measure(tool, source, truth, python=sys.executable):
    """The whole command, from the start of Python to the written file."""
    target = source.with_name("clusters.csv")
    start = time.perf_counter()
    figures = in_new_process(__file__, "--run", tool, source, target, python=python)
    seconds = time.perf_counter() - start
    with target.open(newline="") as file:
        found = [row["cluster"] for row in csv.DictReader(file)]
    print(
        f"| {tool} | {len(truth):,} | {pair_f1(found, truth):.3f} | {seconds:.1f} | {figures['cpu']:.1f} "
        f"| {figures['peak'] / 2**30:.2f} |",
        flush=True,
    )
    return seconds


def print_header(title):
    print(f"\n{title}\n\n| Tool | Rows | F1 | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|---|---|", flush=True)


def growth(counts, folder):
    import pyarrow.csv
    from records import generate

    print_header("Generated customers")
    times = []
    for count in counts:
        table, truth = generate(count)
        pyarrow.csv.write_csv(table, folder / "customers.csv")
        del table
        times.append(measure("simsearch", folder / "customers.csv", truth.tolist()))
    print(f"\n{counts[-1] / counts[0]:g} times the rows took {times[-1] / times[0]:.1f} times as long.")


def beside_splink(records, folder, python):
    if python is None:
        python = SPLINK / "bin/python"
        if not (SPLINK / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", SPLINK], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "splink==5.0.0", "pandas"], check=True)
            (SPLINK / "ready").touch()
    with records.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    truth = [row.pop("label") for row in rows]
    with (folder / "chicago.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    print_header("chicago, with no labels")
    measure("simsearch", folder / "chicago.csv", truth)
    measure("splink", folder / "chicago.csv", truth, python)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--splink-python", help="the Python of an environment that has Splink 5 and pandas")
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        tool, source, target = arguments.run
        {"simsearch": run_simsearch, "splink": run_splink}[tool](source, target)
        print(json.dumps({"cpu": time.process_time(), "peak": peak_bytes()}))
        return

    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        if arguments.rows:
            growth(arguments.rows, Path(folder))
        if os.environ.get("SIMSEARCH_DATA"):
            records = Path(os.environ["SIMSEARCH_DATA"], "chicago/records.csv")
            beside_splink(records, Path(folder), arguments.splink_python)
        else:
            print("Skipped Splink: SIMSEARCH_DATA does not name the folder of real data sets.")


if __name__ == "__main__":
    main()
