"""Using simsearch leaves the application's process as it was."""

import subprocess
import sys

PROGRAM = """
import gc, logging, os, random, signal, sys, warnings
import faiss, lightgbm, numpy as np, scipy.linalg, sklearn.svm, threadpoolctl

def settings():
    return {
        "FAISS": (faiss.cvar.distance_compute_blas_threshold, faiss.omp_get_max_threads()),
        "threads": {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
        "warnings": ([each for each in warnings.filters if each[2] in (Warning, UserWarning)], warnings.showwarning),
        "environment": dict(os.environ),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "NumPy": (np.geterr(), np.get_printoptions()),
        "scikit-learn": sklearn.get_config(),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "Python": (gc.isenabled(), gc.get_threshold(), sys.getrecursionlimit(), signal.getsignal(signal.SIGINT)),
    }

before = settings()
import simsearch
rows = np.random.default_rng(0).normal(size=(300, 8))
labels = rows[:, 0] > rows[:, 1]
for learner in ("mahalanobis", "forest"):
    items = simsearch.Collection.build(rows, label=labels, learner=learner, index="ivf")
    for count in (1, 10, 300):
        items.search(rows[:count])
        items.search(rows[:count], exact=True)
simsearch.fit(rows[:60], task="classify", label=labels[:60], method="svm")
simsearch.fit(rows[:60], task="regress", label=rows[:60, 0], method="svm")
print([name for name, value in settings().items() if value != before[name]])
"""


def test_nothing_process_wide_is_left_changed(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert (run.stdout, run.stderr) == ("[]\n", "")
