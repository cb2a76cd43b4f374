"""A picture's cell shows the path that the user wrote, or the path within its folder."""

from dataclasses import dataclass

import numpy as np
import pytest
from fastapi.testclient import TestClient

from simsearch import Collection, create_app
from simsearch.registry.lookup import registry


@dataclass(frozen=True)
class Length:
    accepts = "picture"
    costly = True

    def fit(self, values):
        return {}

    def encode(self, values, state):
        return np.array([[1.0, len(value or "")] for value in values])

    def thumbnails(self, values):
        return ["data:image/png;base64,"] * len(values)


@pytest.fixture
def photos(tmp_path, monkeypatch, plug_in):
    monkeypatch.setattr(registry(), "offers", [offer for offer in registry().offers if offer.name != "picture"])
    plug_in("encoder", "picture", Length)
    for name in ("first/a/1.png", "first/b/22.png", "second/c/333.png", "4444.png"):
        file = tmp_path / "private" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"\x89PNG\r\n")
    monkeypatch.chdir(tmp_path / "private")
    return tmp_path / "private"


def cells(items):
    return [line["fields"]["image"] for line in items.select().to_dicts()]


def test_every_way_to_add_a_picture_keeps_its_folder_out_of_replies(photos):
    items = Collection.build(photos / "first", learner="none")
    items.add("second")
    items.add(photos / "4444.png")
    items.add([{"id": "row", "image": "first/a/1.png"}])
    assert cells(items) == ["a/1.png", "b/22.png", "c/333.png", "4444.png", "first/a/1.png"]
    client = TestClient(create_app(items))
    replies = [client.post("/select"), client.post("/search", json={"ids": ["row"]}), client.get("/items/a/1.png")]
    assert [(reply.status_code, "private" in reply.text) for reply in replies] == [(200, False)] * 3


def test_a_filter_and_a_judged_query_know_only_the_written_path(photos):
    items = Collection.build("first", learner="none")
    assert [items.count({"image": {"contains": part}}) for part in ("private", "a/1")] == [0, 1]
    items.feedback([{"id_a": "0", "id_b": "a/1.png", "label": 1}], queries=[{"image": "4444.png"}])
    assert items.judgements().to_dicts()[0]["fields"] == {"image": "4444.png"}


def test_whole_paths_that_the_user_gave_come_back_whole(photos):
    paths = {name: str(photos / "first" / name) for name in ["a/1.png", "b/22.png"]}
    Collection.build([{"id": name, "image": path} for name, path in paths.items()], path="items")
    assert cells(Collection.open("items")) == list(paths.values())


async def test_neither_an_agent_nor_a_chain_can_name_a_picture(photos):
    from mcp import Client
    from simsearch_langchain import SimsearchRetriever
    from simsearch_mcp.server import create_server

    items = Collection.build(photos / "first", learner="none")
    path = str(photos / "4444.png")
    calls = [("search", {"query": path}), ("search", {"row": {"image": path}}), ("add", {"rows": [{"image": path}]})]
    async with Client(create_server(items, writable=True)) as client:
        for tool, arguments in calls:
            assert "no file is opened" in (await client.call_tool(tool, arguments)).content[0].text
        assert not (await client.call_tool("search", {"query": "data:image/png;base64,iVBORw0K"})).is_error
    with pytest.raises(ValueError, match="no file is opened"):
        SimsearchRetriever(collection=items).invoke(path)
