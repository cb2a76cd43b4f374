"""What the benchmarks share: timing side by side, fresh processes, and the data."""

import gzip
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist")
CACHE = Path(tempfile.gettempdir(), "simsearch-benchmarks")
"""For what is slow to make and does not depend on simsearch's code. It may be deleted."""


def hardware():
    import faiss

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.split(":")[1].strip() for line in lines if "model name" in line)
    cpu = next(names, platform.processor())
    versions = f"Python {platform.python_version()}, NumPy {np.__version__}, FAISS {faiss.__version__}"
    return f"{os.cpu_count()} cores of {cpu}, {versions}"


def race(*runners, rounds=5, clock=time.perf_counter):
    """Each runner's best time. They take turns, so that a busy moment costs all alike."""
    best = [float("inf")] * len(runners)
    for _ in range(rounds):
        for place, runner in enumerate(runners):
            start = clock()
            runner()
            best[place] = min(best[place], clock() - start)
    return best


def data_folder():
    if not os.environ.get("SIMSEARCH_DATA"):
        print("Skipped: SIMSEARCH_DATA does not name the folder of real data sets.")
        sys.exit()
    return Path(os.environ["SIMSEARCH_DATA"])


def fashion(part):
    """(float32 pixels, labels) of "train" or "t10k"."""
    if not FASHION.is_dir():
        print("Skipped: install Debian's dataset-fashion-mnist.")
        sys.exit()

    def read(name, header):
        packed = (FASHION / f"{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784).astype(np.float32), read("labels-idx1", 8).astype(int)


def in_new_process(script, *arguments, python=sys.executable):
    """The JSON that a script prints last. A process of its own gives a true peak of memory."""
    done = subprocess.run([python, script, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def peer_python(name, *requirements):
    """The Python of a peer's own environment in .cache, which is made on first use."""
    folder = Path(__file__).parents[1] / ".cache" / name
    python = folder / "bin/python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        (folder / "ready").touch()
    return python


def peak_bytes():
    """This process's peak resident memory, mapped files included, on Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def overlap(found, true):
    """The share of the true hits that were found."""
    return float((found[:, :, None] == true[:, None, :]).any(axis=1).mean())
