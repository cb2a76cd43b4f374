"""The default build on real tables, beside the last release and its peers: accuracy and CPU seconds.

python benchmarks/training.py [TABLE ...] [--only CONTESTANT ...]
python benchmarks/training.py --beds [BED ...] [--splits N]
python benchmarks/training.py --metric-learning

--beds compares the default with the last release's, and with each learner alone, on the test beds of beds.py.
--metric-learning compares `landmark` on satellite with metric-learn's LMNN and scikit-learn's NCA.

Every contestant runs in a fresh process on one thread, and its time includes its imports and reading the file.
CatBoost and metric-learn get environments of their own in .cache. The release's code comes from git.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import numpy as np
from beds import BEDS
from common import CACHE, data_folder, hardware, in_new_process, peer_python
from real_data import TABLES, file_in, read_rows

RELEASE = "0.2.0"
RELEASE_COMMIT = "299dcc1"
LEARNERS = ("svm", "forest", "network", "landmark", "neighbors")
ENVIRONMENTS = {
    "CatBoost": ("catboost", "catboost"),
    "LMNN": ("peers", "metric-learn==0.7.0", "scikit-learn==1.5.2"),  # it fails on a current scikit-learn
    "NCA": ("peers", "metric-learn==0.7.0", "scikit-learn==1.5.2"),
}
FIRST_SPLIT = 2  # the defaults were chosen on the splits before it
SVM_TUNING_ROWS = 3000  # its time grows with their square


def read(folder, part):
    """(rows as dicts, labels)."""
    rows = read_rows(file_in(folder, part))
    return rows, np.array([row.pop("label") for row in rows])


def matrices(folder):
    """(training features, labels, test features, labels): standardised numbers and one-hot categories."""
    train, labels = read(folder, "train")
    test, truth = read(folder, "test")
    columns = []
    for name in train[0]:
        cells = np.array([row[name] for row in train + test])
        if (numbers := as_numbers(cells)) is None:
            columns.append(cells[:, None] == np.unique(cells[: len(train)]))
            continue
        seen = numbers[: len(train)]
        columns.append(np.nan_to_num((numbers - np.nanmean(seen)) / (np.nanstd(seen) or 1))[:, None])
    features = np.hstack(columns, dtype=float)
    return features[: len(train)], labels, features[len(train) :], truth


def as_numbers(cells):
    """None for a category."""
    try:
        return np.where(cells == "", "nan", cells).astype(float)
    except ValueError:
        return None


def run_simsearch(folder, **options):
    from simsearch import Collection

    collection = Collection.build(file_in(folder, "train"), label="label", **options)
    seconds = time.process_time()
    report = collection.evaluate(file_in(folder, "test"))
    figures = report.get("learned") or report["plain"]
    return {
        "seconds": seconds,
        "accuracy": figures.get("micro_f1") or figures["accuracy"],
        "p@10": figures["precision@10"],
    }


def run_release(folder):
    sys.path.insert(0, str(release_code()))
    return run_simsearch(folder)


def release_code():
    folder = CACHE / f"release-{RELEASE_COMMIT}"
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        archive = folder.with_suffix(".zip")
        subprocess.run(
            ["git", "archive", "-o", archive, RELEASE_COMMIT, "simsearch"], cwd=Path(__file__).parents[1], check=True
        )
        with zipfile.ZipFile(archive) as file:
            file.extractall(folder)
    return folder


def run_catboost(folder):
    """At its defaults, and told which columns are categories."""
    import pandas as pd
    from catboost import CatBoostClassifier

    train, labels = read(folder, "train")
    test, truth = read(folder, "test")
    table = pd.DataFrame(train + test)
    numbers = {name: values for name in table if (values := as_numbers(table[name].to_numpy(str))) is not None}
    categories = [name for name in table if name not in numbers]
    table = table.assign(**numbers)
    model = CatBoostClassifier(cat_features=categories, thread_count=1, verbose=False, allow_writing_files=False)
    model.fit(table[: len(train)], labels)
    seconds = time.process_time()
    return {"seconds": seconds, "accuracy": float((model.predict(table[len(train) :]).ravel() == truth).mean())}


def run_lightgbm(folder):
    """The better of small and large trees, each stopped on a fifth of the rows, and then trained on all."""
    import lightgbm
    from sklearn.model_selection import train_test_split

    rows, labels, queries, truth = matrices(folder)
    train, check = train_test_split(np.arange(len(rows)), test_size=0.2, random_state=0, stratify=labels)
    stopped = []
    for leaves in (6, 24):
        model = lightgbm.LGBMClassifier(num_leaves=leaves, learning_rate=0.08, n_estimators=2000, n_jobs=1, verbose=-1)
        stop = lightgbm.early_stopping(30, verbose=False)
        stopped.append(model.fit(rows[train], labels[train], eval_set=[(rows[check], labels[check])], callbacks=[stop]))
    best = min(stopped, key=lambda model: min(model.best_score_["valid_0"].values()))
    best.set_params(n_estimators=best.best_iteration_).fit(rows, labels)
    return {"seconds": time.process_time(), "accuracy": float((best.predict(queries) == truth).mean())}


def run_svm(folder):
    """An RBF machine, with C and gamma chosen by three-fold cross-validation on a sample."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    rows, labels, queries, truth = matrices(folder)
    some = np.random.default_rng(0).permutation(len(rows))[:SVM_TUNING_ROWS]
    grid = {"C": [1, 10, 100], "gamma": np.array([0.3, 1, 3]) / rows.var(axis=0).sum()}
    search = GridSearchCV(SVC(), grid, cv=3, refit=False).fit(rows[some], labels[some])
    model = SVC(**search.best_params_).fit(rows, labels)
    return {"seconds": time.process_time(), "accuracy": float((model.predict(queries) == truth).mean())}


def run_metric_learner(folder, name):
    from metric_learn import LMNN
    from sklearn.neighbors import NearestNeighbors, NeighborhoodComponentsAnalysis

    rows, labels, queries, truth = matrices(folder)
    model = {"LMNN": LMNN, "NCA": NeighborhoodComponentsAnalysis}[name](random_state=0)
    model.fit(rows, np.unique(labels, return_inverse=True)[1])
    seconds = time.process_time()
    found = NearestNeighbors(n_neighbors=10).fit(model.transform(rows)).kneighbors(model.transform(queries))[1]
    return {"seconds": seconds, "p@10": float((labels[found] == truth[:, None]).mean())}


CONTESTANTS = {
    "simsearch": run_simsearch,
    RELEASE: run_release,
    **{name: functools.partial(run_simsearch, learner=name) for name in LEARNERS},
    "LightGBM": run_lightgbm,
    "CatBoost": run_catboost,
    "tuned SVM": run_svm,
    "LMNN": functools.partial(run_metric_learner, name="LMNN"),
    "NCA": functools.partial(run_metric_learner, name="NCA"),
}


def measure(contestant, folder):
    python = peer_python(*ENVIRONMENTS[contestant]) if contestant in ENVIRONMENTS else sys.executable
    return in_new_process(__file__, folder, "--run", contestant, python=python)


def describe(result):
    figures = " / ".join(f"{result[name]:.3f}" for name in ("accuracy", "p@10") if name in result)
    return f"{figures} in {result['seconds']:.1f} s"


def compare_on_tables(tables, contestants):
    print("Accuracy / P@10, and CPU seconds")
    totals = dict.fromkeys(contestants, 0)
    for table in tables:
        results = {name: measure(name, data_folder() / table) for name in contestants}
        for name, result in results.items():
            totals[name] += result["seconds"]
        print(f"{table:10}", *(f"{name} {describe(result):26}" for name, result in results.items()), flush=True)
    print("In all:", ", ".join(f"{name} {seconds:.0f} s" for name, seconds in totals.items()))


def compare_on_beds(names, splits):
    """Must: ahead of the release on average, and within a point of the best learner on each."""
    contestants = ("simsearch", RELEASE, *LEARNERS)
    release_code()
    print(
        f"Accuracy, or F1 for tags, over {splits} splits\n{'':20}", *(f"{name:>9}" for name in contestants), " behind"
    )
    means = []
    for name in names:
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            folders = [BEDS[name].write(data_folder(), Path(scratch), FIRST_SPLIT + split) for split in range(splits)]
            runs = [[pool.submit(measure, contestant, folder) for folder in folders] for contestant in contestants]
            means.append([fmean(run.result()["accuracy"] for run in each) for each in runs])
        ours, _, *alone = means[-1]
        print(f"{name:20}", *(f"{mean:9.3f}" for mean in means[-1]), f"{max(alone) - ours:+7.3f}", flush=True)
    print(f"{'mean':20}", *(f"{mean:9.3f}" for mean in np.mean(means, axis=0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="of tables, or of beds; by default, all")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=CONTESTANTS,
        metavar="CONTESTANT",
        default=["simsearch", RELEASE, "LightGBM", "CatBoost", "tuned SVM"],
    )
    parser.add_argument("--beds", action="store_true")
    parser.add_argument("--splits", type=int, default=2, metavar="N", help="of each bed")
    parser.add_argument("--metric-learning", action="store_true")
    parser.add_argument("--run", choices=CONTESTANTS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    data_folder()
    if arguments.run:
        warnings.simplefilter("ignore")
        print(json.dumps(CONTESTANTS[arguments.run](Path(arguments.names[0]))))
        return
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print(hardware())
    if arguments.metric_learning:
        compare_on_tables(["satellite"], ["landmark", "LMNN", "NCA"])
    elif arguments.beds:
        compare_on_beds(arguments.names or BEDS, arguments.splits)
    else:
        compare_on_tables(arguments.names or TABLES, arguments.only)


if __name__ == "__main__":
    main()
