"""On real worker processes. Functions that are sent to them are local ones, which Dask copies by value."""

import contextlib
import dataclasses
import importlib.metadata
import os
import pickle
import signal
import socket
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

import simsearch
from simsearch import Collection, SimsearchError, SimsearchWarning, errors, progress
from simsearch.cluster import build_tasks, connection, fan_out
from simsearch.registry.lookup import registry

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

PLAIN = {"label": "kind", "learner": "none", "columns": list("abcde")}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def built(table, write, tmp_path):
    return Collection.build(write(table), **PLAIN, shards=4, path=tmp_path / "c")


def dying_once(task, mark):
    """The task, whose worker is killed the first time that it has done the work, before it can answer."""

    def dying(*job):
        result = task(*job)
        with contextlib.suppress(FileExistsError):
            mark.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    return dying


def replace_task(monkeypatch, task, other):
    run = connection.Cluster.map
    monkeypatch.setattr(
        connection.Cluster, "map", lambda self, given, *a, **k: run(self, other if given is task else given, *a, **k)
    )


def test_a_cluster_answers_as_one_collection_does(client, table, write, tmp_path, same_hits, monkeypatch):
    data = write(table.append_column("id", [[f"row {row}" for row in range(1200)]]))
    options = PLAIN | {"learner": "neighbors", "settings": {"steps": 10}, "index": "ivf"}
    whole = Collection.build(data, **options)
    monkeypatch.setattr("simsearch.search.pipeline._MOST_IN_BLOCK", 24)  # so that a batch takes several tasks
    monkeypatch.setattr(fan_out, "search_shard", None)  # so only the workers can answer
    with Collection.build(data, **options, shards=5, cluster=client.scheduler.address, path=tmp_path / "c") as sharded:
        for items in (whole, sharded):
            items.search(table[:1])
            items.remove(["row 0", "row 640"])
            items.add(table[40:41], ids=["new"])
        for where in (None, {"region": "east", "a": {"<": 0}}, {"kind": "k3"}, {"a": {">": 99}}):
            same_hits(*(items.search(table[::40], 15, where=where, exact=True) for items in (sharded, whole)))
        same_hits(*(items.similar_to(["row 7"], exact=True) for items in (sharded, whole)))
        assert sharded.evaluate()["index_recall"] > 0.9
        assert len(pickle.loads(pickle.dumps(sharded))) == 1199


@pytest.mark.slow
def test_rows_from_memory_with_pairs_and_a_reranked_similarity(client, tmp_path, small_sample, same_hits):
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("abcdef"), (400, 7))]
    options = {"learner": "none", "similarity": "edit", "pairs": [(row, row + 1, row % 2) for row in range(30)]}
    with Collection.build(words, **options, cluster=client, path=tmp_path / "c") as sharded:
        assert sharded.info()["shards"] == 2
        same_hits(
            sharded.search(words[:9], exact=True), Collection.build(words, **options).search(words[:9], exact=True)
        )
    assert not [*tmp_path.glob("c/parts/batch-*"), *tmp_path.glob("c/parts/recipe-*")]
    assert client.status == "running"


@pytest.mark.slow
def test_a_worker_killed_in_a_query_costs_a_retry(client, built, table, tmp_path, same_hits, monkeypatch):
    replace_task(monkeypatch, fan_out.find, dying_once(fan_out.find, tmp_path / "died"))
    found = Collection.open(built.path, cluster=client).search(table[::20], where={"region": "north"}, exact=True)
    assert (tmp_path / "died").exists()
    same_hits(found, Collection.build(table, **PLAIN).search(table[::20], where={"region": "north"}, exact=True))
    client.wait_for_workers(2)


@pytest.mark.slow
def test_a_worker_killed_in_a_build_leaves_no_files(client, table, write, tmp_path, same_hits, monkeypatch):
    replace_task(monkeypatch, build_tasks.index, dying_once(build_tasks.index, tmp_path / "died"))
    items = Collection.build(write(table), **PLAIN, shards=4, cluster=client, path=tmp_path / "c")
    assert (tmp_path / "died").exists()
    assert len([*tmp_path.glob("c/parts/rows-*")]) == 4
    same_hits(items.search(table[::20]), Collection.build(table, **PLAIN).search(table[::20]))
    client.wait_for_workers(2)


def test_a_search_outlives_the_files_that_a_retrain_deletes(client, built, table, same_hits, monkeypatch):
    expected, old, run = built.search(table[::20]), set(built.path.glob("parts/vectors-*")), connection.Cluster.map

    def late(*arguments, **options):
        built.remove(["0"])
        built.retrain(force=True)
        return run(*arguments, **options)

    monkeypatch.setattr(connection.Cluster, "map", late)
    same_hits(Collection.open(built.path, cluster=client).search(table[::20]), expected)
    assert not any(file.exists() for file in old)


def test_damage_is_rebuilt_or_an_error(client, built, table, same_hits):
    expected, first = built.search(table[::20]), next(built.path.glob("parts/vectors-*"))
    for damage in (first.unlink, lambda: next(built.path.glob("parts/vectors-*")).write_bytes(b"x")):
        client.run(lambda: fan_out._open_shards.clear())
        damage()
        with pytest.warns(SimsearchWarning, match="rebuilt"):
            same_hits(Collection.open(built.path, cluster=client).search(table[::20]), expected)
    client.run(lambda: fan_out._open_shards.clear())
    next(built.path.glob("parts/rows-*")).unlink()
    with pytest.raises(SimsearchError, match=r"rows-.* is damaged"):
        Collection.open(built.path, cluster=client).search(table[:1], where={"region": "north"})


def test_workers_keep_few_shards_open(client, table, tmp_path, same_hits):
    client.run(lambda: setattr(fan_out, "MOST_OPEN_SHARDS", 3))
    items = Collection.build(table, **PLAIN, shards=12, path=tmp_path / "c")
    same_hits(Collection.open(items.path, cluster=client).search(table[::20]), items.search(table[::20]))
    assert max(client.run(lambda: len(fan_out._open_shards)).values()) == 3


@pytest.mark.slow
def test_a_worker_that_lacks_a_plugin_is_named(client, table, tmp_path, monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Product:
        accepts = "vector"

        def pairwise(self, queries, items):
            return queries @ items.T

    class Plugin:
        @simsearch.hookimpl
        def simsearch_similarities(self):
            return [simsearch.Entry("product", Product)]

    monkeypatch.setattr(registry(), "offers", list(registry().offers))
    registry().add(Plugin(), "acme-product")
    options = PLAIN | {"similarity": "product", "shards": 2, "path": tmp_path / "c"}
    message = r"worker tcp://127\.0\.0\.1:\d+: .*'product'.* Install acme-product"
    with pytest.raises(SimsearchError, match=message):
        Collection.build(table, **options, cluster=client)
    Collection.build(table, **options)
    with pytest.raises(SimsearchError, match=message):
        Collection.open(tmp_path / "c", cluster=client).search(table[:1])


def test_what_workers_have_to_say_reaches_the_user_once(client, caplog):
    def talk(number):
        errors.warn(f"Give {errors.option('--force', True)}.")
        progress.note(f"Shard {number}.")
        return number

    shell = errors.in_shell.set(True)
    try:
        with caplog.at_level("INFO", "simsearch"), pytest.warns(SimsearchWarning) as caught:
            assert connection.Cluster(client).map(talk, [(0,), (1,)]) == [0, 1]
    finally:
        errors.in_shell.reset(shell)
    assert [str(each.message) for each in caught] == ["Give --force."]
    assert [each.message for each in caplog.records if each.name == "simsearch"] == ["Shard 0.", "Shard 1."]


def test_a_worker_with_another_version_is_named(client, built):
    def pretend(version):
        real = importlib.metadata.Distribution.from_name
        importlib.metadata.distribution = (lambda name: SimpleNamespace(version=version)) if version else real

    address = min(client.nthreads())
    client.run(pretend, "0.0.1", workers=[address])
    try:
        with pytest.raises(SimsearchError, match=f"worker {address} has simsearch 0.0.1.*in a clone"):
            Collection.open(built.path, cluster=client)
    finally:
        client.run(pretend, None, workers=[address])


def test_a_worker_that_does_not_see_the_folder_is_named(client, built, table, monkeypatch):
    def elsewhere(entry, question):
        return fan_out.find(entry, dataclasses.replace(question, folder=question.folder / "not mounted"))

    replace_task(monkeypatch, fan_out.find, elsewhere)
    with pytest.raises(SimsearchError, match=r"worker tcp://.* Mount it"):
        Collection.open(built.path, cluster=client).search(table[:1])


def test_the_commands_with_a_cluster(client, cli, table, write, tmp_path):
    folder, queries, address = tmp_path / "c", tmp_path / "queries.parquet", client.scheduler.address
    pq.write_table(table[::100], queries)
    build = ("build", write(table), "--label", "kind", "--learner", "none", "--out", folder, "--shards", 3, "--json")
    (facts,) = cli(*build, "--cluster", address).lines
    assert (facts["items"], facts["shards"]) == (1200, 3)
    for command in (("query", folder, "--file"), ("classify", folder, "--file"), ("evaluate", folder)):
        assert cli(*command, queries, "--json", "--cluster", address).lines == cli(*command, queries, "--json").lines


def test_a_local_cluster_is_on_loopback_and_stops(table, write, tmp_path, monkeypatch):
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    me = psutil.Process()
    before = set(me.children())
    with Collection.build(write(table), **PLAIN, shards=1, cluster="local", path=tmp_path / "c") as items:
        workers = [child for child in set(me.children()) - before if "resource_tracker" not in str(child.cmdline())]
        sockets = [each for process in (me, *workers) for each in process.net_connections() if each.status == "LISTEN"]
        assert len(workers) == 1
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        assert items.search(table[5:6], 1).ids.tolist() == [["5"]]
    assert not workers[0].is_running()
    assert "MKL_NUM_THREADS" not in os.environ
    assert items.search(table[5:6], 1).ids.tolist() == [["5"]]


def test_no_scheduler_and_no_worker(built, cli, monkeypatch):
    monkeypatch.setattr(connection, "WAIT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = cli("query", built.path, "--id", "0", "--cluster", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert (run.status, "No Dask scheduler answers" in run.err) == (2, True)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=0, **options) as empty,
        distributed.Client(empty, set_as_default=False) as connected,  # in its own time, which the short wait is not
        pytest.raises(SimsearchError, match="no worker"),
    ):
        Collection.open(built.path, cluster=connected)
