"""De-duplication: how `simsearch dedupe FILE --csv` grows with the file, and its F1 and time beside Splink's.

python benchmarks/dedupe.py [--rows 100000 1000000] [--splink-python PATH]

The comparison with Splink needs SIMSEARCH_DATA. Splink is installed in an environment of its own.
"""

import argparse
import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from common import data_folder, hardware, in_new_process, peak_bytes, peer_python
from real_data import column, file_in, pair_f1, read_rows, unlabelled, write_rows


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
    for name in ("name", "address"):
        frame[name] = frame[name].str.lower().str.replace(r"[^\w ]", "", regex=True).str.split().str.join(" ")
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
    for name in ("phone", "address"):
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(name))
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(linker.inference.predict(), 0.95)
    found = clusters.as_pandas_dataframe().set_index("id")["cluster_id"]
    found[frame["id"]].rename("cluster").to_csv(target)


def measure(tool, source, truth, python=sys.executable):
    """The whole command, from the start of Python to the written file."""
    target = source.with_name("clusters.csv")
    start = time.perf_counter()
    figures = in_new_process(__file__, "--run", tool, source, target, python=python)
    seconds = time.perf_counter() - start
    found = column(read_rows(target), "cluster")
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


def beside_splink(folder, python):
    rows = read_rows(file_in(data_folder() / "chicago", "records"))
    python = python or peer_python("splink", "splink==5.0.0", "pandas")
    source = write_rows(folder / "chicago", unlabelled(rows))
    print_header("chicago, with no labels")
    measure("simsearch", source, column(rows, "label"))
    measure("splink", source, column(rows, "label"), python)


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
        beside_splink(Path(folder), arguments.splink_python)


if __name__ == "__main__":
    main()
