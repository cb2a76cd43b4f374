"""Training `landmark` on satellite, against metric-learn's LMNN and scikit-learn's NCA, each with its defaults.

metric-learn fails on a current scikit-learn, so the peers get an environment of their own in .cache/peers.

python benchmarks/training.py
"""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import data_folder, hardware, in_new_process

PEERS = Path(__file__).parents[1] / ".cache/peers"


def read(part):
    with (data_folder() / f"satellite/{part}.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    return np.array([row[:-1] for row in rows], float), np.array([row[-1] for row in rows])


def run_peer(name):
    from metric_learn import LMNN
    from sklearn.neighbors import NearestNeighbors, NeighborhoodComponentsAnalysis
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    (rows, labels), (queries, truth) = read("train"), read("test")
    model = make_pipeline(StandardScaler(), {"LMNN": LMNN, "NCA": NeighborhoodComponentsAnalysis}[name](random_state=0))
    start = time.perf_counter()
    model.fit(rows, np.unique(labels, return_inverse=True)[1])
    seconds = time.perf_counter() - start
    found = NearestNeighbors(n_neighbors=10).fit(model.transform(rows)).kneighbors(model.transform(queries))[1]
    return seconds, (labels[found] == truth[:, None]).mean()


def run_ours(settings):
    from simsearch import Collection

    (rows, labels), (queries, truth) = read("train"), read("test")
    Collection.build(rows[::40], label=labels[::40], learner="landmark")  # imports are not timed on either side
    start = time.perf_counter()
    collection = Collection.build(rows, label=labels, learner="landmark", settings=settings)
    return time.perf_counter() - start, (collection.search(queries).labels == truth[:, None]).mean()


def main():
    data_folder()
    print(hardware())
    if not (PEERS / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/pip", "install", "-q", "metric-learn==0.7.0", "scikit-learn==1.5.2"], check=True)
        (PEERS / "ready").touch()
    results = {name: in_new_process(__file__, name, python=PEERS / "bin/python") for name in ("LMNN", "NCA")}
    results["landmark: a whole build, with tuning and the held-out comparison"] = run_ours({})
    results["landmark: one fit, as the peers do"] = run_ours({"holdout": False, "locality": 1, "ridge": 3e-3})
    for name, (seconds, precision) in results.items():
        print(f"{name:66} {seconds:7.2f} s  {results['LMNN'][0] / seconds:6.1f}x  P@10 {precision:.3f}")


if __name__ == "__main__":
    print(json.dumps(run_peer(sys.argv[1]))) if sys.argv[1:] else main()
