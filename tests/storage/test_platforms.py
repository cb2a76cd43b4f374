"""What laptops and network shares do otherwise than a Linux server."""

import errno
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np
import pytest

from simsearch import Collection
from simsearch.errors import StorageError
from simsearch.files import replacing
from simsearch.storage import parts
from simsearch.storage.catalog import sqlite_uri

resource = pytest.importorskip("resource")
fcntl = pytest.importorskip("fcntl")

ROWS = np.random.default_rng(0).normal(size=(400, 4))


def test_a_windows_share_gets_an_address_that_sqlite_takes(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"C:\my items\catalog.sqlite")) == "file:///C:/my%20items/catalog.sqlite"
    # Here the share's server and name are real folders, so SQLite itself shows where the address leads.
    share = PureWindowsPath(f"/{tmp_path}/a #1?.sqlite")
    assert share.drive.startswith("\\\\")
    with closing(sqlite3.connect(f"{sqlite_uri(share)}?mode=rwc", uri=True)) as database:
        database.execute("CREATE TABLE t (x)")
    assert [file.name for file in tmp_path.iterdir()] == ["a #1?.sqlite"]


def refuse_to_sync_folders(monkeypatch, code):
    fsync = os.fsync

    def refusing(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", refusing)


def test_a_mount_that_cannot_sync_folders(tmp_path, monkeypatch, recwarn):
    refuse_to_sync_folders(monkeypatch, errno.EINVAL)
    items = Collection.build(ROWS[:100], learner="none", path=tmp_path / "items")
    items.add(ROWS[100:])
    items.export("vectors", tmp_path / "vectors.npz")
    assert len(Collection.open(items.path)) == len(np.load(tmp_path / "vectors.npz")["ids"]) == 400
    assert not recwarn.list


def test_a_failing_disk_is_an_error(tmp_path, monkeypatch):
    items = Collection.build(ROWS[:100], learner="none", path=tmp_path / "items")
    refuse_to_sync_folders(monkeypatch, errno.EIO)
    with pytest.raises(StorageError, match="Input/output error"):
        items.add(ROWS[100:])
    assert len(Collection.open(items.path)) == 100


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    requests = []
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        mac.setattr(fcntl, "fcntl", lambda descriptor, request: requests.append(request))
        with replacing(tmp_path / "file") as file:
            file.write(b"data")
    assert requests == [51, 51]  # the file, and its folder


@pytest.fixture(scope="module")
def many_shards(tmp_path_factory):
    return Collection.build(ROWS, learner="none", shards=40, path=tmp_path_factory.mktemp("many") / "items").path


def nth_free_descriptor(number):
    """Earlier tests leave open files, with gaps between them."""
    taken = [os.dup(0) for _ in range(number)]
    for descriptor in taken:
        os.close(descriptor)
    return taken[-1]


@pytest.mark.parametrize(
    ("mapped", "may_raise_limit", "expected"),
    [(False, False, "found 5."), (True, True, "found 5."), (True, False, "ulimit -n")],
    ids=["small files", "large files", "large files and a hard limit"],
)
def test_more_files_than_may_be_open(mapped, may_raise_limit, expected, many_shards, child, monkeypatch):
    if mapped:
        monkeypatch.setattr(parts, "_LARGEST_UNMAPPED", 0)

    def search():
        limit = nth_free_descriptor(30)
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard if may_raise_limit else limit))
        try:
            return f"found {Collection.open(many_shards).search(ROWS[5], 1).ids.item()}."
        except StorageError as error:
            return str(error)

    assert expected in child(search).result()


def test_a_write_whose_report_cannot_be_printed_does_not_fail(tmp_path):
    """A script would repeat it."""
    if not os.path.exists("/dev/full"):  # noqa: PTH110
        pytest.skip("needs /dev/full")
    np.save(tmp_path / "rows.npy", ROWS[:3])
    items = Collection.build(ROWS[:9], learner="none", path=tmp_path / "items")
    command = [sys.executable, "-m", "simsearch", "add", items.path, tmp_path / "rows.npy"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(items)) == (0, 12)
    assert done.stderr.startswith("warning: The change is stored")
