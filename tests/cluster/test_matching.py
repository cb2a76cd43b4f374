import runpy
from pathlib import Path

import pytest

from simsearch import Collection

pytest.importorskip("distributed")
generate = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/records.py"))["generate"]


def test_candidates_come_through_the_cluster_and_give_the_same_answers(tmp_path, monkeypatch):
    from simsearch.cluster import fan_out

    table, _ = generate(200)
    local = Collection.build(table[:180], learner="none", shards=2, path=tmp_path / "items")
    calls = []
    original = fan_out.fan_out
    monkeypatch.setattr(fan_out, "fan_out", lambda *arguments: calls.append(1) or original(*arguments))
    with Collection.open(local.path, cluster="local") as remote:
        for ask in (Collection.dedupe, Collection.suggest, lambda items: items.match(table[180:])):
            calls.clear()
            assert ask(remote).to_dicts() == ask(local).to_dicts()
            assert calls
