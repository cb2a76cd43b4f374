"""The default build on real tables, beside LightGBM and a tuned SVM: accuracy and CPU seconds.

python benchmarks/training.py [TABLE ...] [--no-peers]
python benchmarks/training.py --metric-learning

--metric-learning compares `landmark` on satellite with metric-learn's LMNN and scikit-learn's NCA, which get an
environment of their own in .cache/peers, since metric-learn fails on a current scikit-learn.

Every contestant runs in a fresh process on one thread, and its time includes its imports and reading the file.
"""

import argparse
import json
import os
import sys
import time
import warnings

import numpy as np
from common import data_folder, hardware, in_new_process, peer_python
from real_data import TABLES, file_in, read_rows

SVM_TUNING_ROWS = 3000  # its time grows with their square


def file_of(table, part):
    return file_in(data_folder() / table, part)


def read(table, part):
    """(rows as dicts, labels)."""
    rows = read_rows(file_of(table, part))
    return rows, np.array([row.pop("label") for row in rows])


def matrices(table):
    """(training features, labels, test features, labels): standardised numbers and one-hot categories."""
    train, labels = read(table, "train")
    test, truth = read(table, "test")
    columns = []
    for name in train[0]:
        cells = np.array([row[name] for row in train + test])
        try:
            numbers = np.where(cells == "", "nan", cells).astype(float)
        except ValueError:
            columns.append(cells[:, None] == np.unique(cells[: len(train)]))
            continue
        seen = numbers[: len(train)]
        columns.append(np.nan_to_num((numbers - np.nanmean(seen)) / (np.nanstd(seen) or 1))[:, None])
    features = np.hstack(columns, dtype=float)
    return features[: len(train)], labels, features[len(train) :], truth


def run_simsearch(table, **options):
    from simsearch import Collection

    collection = Collection.build(file_of(table, "train"), label="label", **options)
    seconds = time.process_time()
    report = collection.evaluate(file_of(table, "test"))["learned"]
    return {"seconds": seconds, "accuracy": report["accuracy"], "p@10": report["precision@10"]}


def run_lightgbm(table):
    """The better of small and large trees, each stopped on a fifth of the rows, and then trained on all."""
    import lightgbm
    from sklearn.model_selection import train_test_split

    rows, labels, queries, truth = matrices(table)
    train, check = train_test_split(np.arange(len(rows)), test_size=0.2, random_state=0, stratify=labels)
    stopped = []
    for leaves in (6, 24):
        model = lightgbm.LGBMClassifier(num_leaves=leaves, learning_rate=0.08, n_estimators=2000, n_jobs=1, verbose=-1)
        stop = lightgbm.early_stopping(30, verbose=False)
        stopped.append(model.fit(rows[train], labels[train], eval_set=[(rows[check], labels[check])], callbacks=[stop]))
    best = min(stopped, key=lambda model: min(model.best_score_["valid_0"].values()))
    best.set_params(n_estimators=best.best_iteration_).fit(rows, labels)
    return {"seconds": time.process_time(), "accuracy": float((best.predict(queries) == truth).mean())}


def run_svm(table):
    """An RBF machine, with C and gamma chosen by three-fold cross-validation on a sample."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    rows, labels, queries, truth = matrices(table)
    some = np.random.default_rng(0).permutation(len(rows))[:SVM_TUNING_ROWS]
    grid = {"C": [1, 10, 100], "gamma": np.array([0.3, 1, 3]) / rows.var(axis=0).sum()}
    search = GridSearchCV(SVC(), grid, cv=3, refit=False).fit(rows[some], labels[some])
    model = SVC(**search.best_params_).fit(rows, labels)
    return {"seconds": time.process_time(), "accuracy": float((model.predict(queries) == truth).mean())}


def run_metric_learner(table, name):
    from metric_learn import LMNN
    from sklearn.neighbors import NearestNeighbors, NeighborhoodComponentsAnalysis

    rows, labels, queries, truth = matrices(table)
    model = {"LMNN": LMNN, "NCA": NeighborhoodComponentsAnalysis}[name](random_state=0)
    model.fit(rows, np.unique(labels, return_inverse=True)[1])
    seconds = time.process_time()
    found = NearestNeighbors(n_neighbors=10).fit(model.transform(rows)).kneighbors(model.transform(queries))[1]
    return {"seconds": seconds, "p@10": float((labels[found] == truth[:, None]).mean())}


CONTESTANTS = {
    "simsearch": run_simsearch,
    "landmark": lambda table: run_simsearch(table, learner="landmark"),
    "LightGBM": run_lightgbm,
    "tuned SVM": run_svm,
    "LMNN": lambda table: run_metric_learner(table, "LMNN"),
    "NCA": lambda table: run_metric_learner(table, "NCA"),
}


def measure(contestant, table, python=sys.executable):
    return in_new_process(__file__, table, "--run", contestant, python=python)


def describe(result):
    figures = " / ".join(f"{result[name]:.3f}" for name in ("accuracy", "p@10") if name in result)
    return f"{figures} in {result['seconds']:.1f} s"


def compare_on_tables(tables, peers):
    print("Accuracy / P@10, and CPU seconds")
    totals = {}
    for table in tables:
        results = {"simsearch": measure("simsearch", table)}
        if peers:
            results |= {name: measure(name, table) for name in ("LightGBM", "tuned SVM")}
        for name, result in results.items():
            totals[name] = totals.get(name, 0) + result["seconds"]
        print(f"{table:10}", *(f"{name} {describe(result):26}" for name, result in results.items()), flush=True)
    print("In all:", ", ".join(f"{name} {seconds:.0f} s" for name, seconds in totals.items()))


def compare_metric_learners():
    python = peer_python("peers", "metric-learn==0.7.0", "scikit-learn==1.5.2")
    for name in ("LMNN", "NCA"):
        print(f"{name:10} P@10 {describe(measure(name, 'satellite', python))}", flush=True)
    print(f"landmark   accuracy / P@10 {describe(measure('landmark', 'satellite'))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--metric-learning", action="store_true")
    parser.add_argument("--run", choices=CONTESTANTS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    data_folder()
    if arguments.run:
        warnings.simplefilter("ignore")
        print(json.dumps(CONTESTANTS[arguments.run](arguments.tables[0])))
        return
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print(hardware())
    if arguments.metric_learning:
        compare_metric_learners()
    else:
        compare_on_tables(arguments.tables, not arguments.no_peers)


if __name__ == "__main__":
    main()
