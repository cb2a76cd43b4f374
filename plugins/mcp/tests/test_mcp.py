import json
import sys

import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from simsearch_mcp.server import create_server

from simsearch import Collection

TICKETS = [
    {"id": "t1", "text": "My parcel has not arrived", "town": "Bath", "price": 12, "queue": "delivery"},
    {"id": "t2", "text": "The parcel went to the wrong door", "town": "Ely", "price": 40, "queue": "delivery"},
    {"id": "t3", "text": "I was charged twice", "town": "Bath", "price": 25, "queue": "billing"},
    {"id": "t4", "text": "Please refund my card", "town": "York", "price": 8, "queue": "billing"},
]
READING = {"search", "get", "classify", "info"}


def tickets(**options):
    return Collection.build(TICKETS, label="queue", columns=["text"], **options)


async def call(collection, tool, *, writable=False, **arguments):
    """The reply, or the text of the error."""
    async with Client(create_server(collection, writable=writable)) as client:
        result = await client.call_tool(tool, arguments)
    (content,) = result.content
    assert len(content.text) < 10_000
    return content.text if result.is_error else json.loads(content.text)


@pytest.mark.parametrize("writable", [False, True])
async def test_the_command_on_standard_input_and_output(tmp_path, writable):
    collection = tickets(path=tmp_path / "c")
    arguments = ["-m", "simsearch", "mcp", str(tmp_path / "c"), *["--writable"] * writable]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        found = await client.call_tool("search", {"query": "late parcel", "where": {"price": {">": 20}}, "k": 1})
        removed = await client.call_tool("remove", {"ids": ["t1"]})
    assert json.loads(found.content[0].text)["hits"][0]["id"] == "t2"
    assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == READING
    assert (len(tools), removed.is_error, len(collection)) == ((7, False, 3) if writable else (4, True, 4))
    for tool in tools.values():
        assert all(word in tool.description for word in ("text", "price", "Bath", "billing"))
    assert "contains" in tools["search"].description and "contains" in tools["classify"].description


async def test_the_answers_are_the_collections():
    collection = tickets()
    for arguments, hits in [
        ({"query": "refund", "offset": 1}, collection.search(["refund"], 5, offset=1)),
        ({"row": {"text": "parcel"}}, collection.search(["parcel"], 5)),
        ({"id": "t1"}, collection.similar_to(["t1"], 5)),
    ]:
        assert [hit["id"] for hit in (await call(collection, "search", **arguments))["hits"]] == hits.ids[0].tolist()
    assert (await call(collection, "classify", query="charged my card twice"))["label"] == "billing"
    assert await call(collection, "get", ids=["t3"], columns=["town"]) == {
        "items": [{"id": "t3", "fields": {"town": "Bath"}}]
    }
    assert (await call(collection, "info"))["items"] == 4


async def test_a_quantity_is_estimated_with_the_warnings_that_arose():
    sizes = Collection.build([{"size": size, "price": 10.0 * size} for size in range(9)], label="price", task="regress")
    answer = await call(sizes, "classify", row={"size": 4})
    assert answer["prediction"] == pytest.approx(40, abs=5) and "rough guess" in answer["warnings"][0]


async def test_writing():
    collection = tickets()
    rows = [{"id": "t5", "text": "I cannot log in", "queue": "account"}, {"id": "t1", "price": 13}]
    assert await call(collection, "add", writable=True, rows=rows) == {"ids": ["t5", "t1"], "added": 1, "replaced": 1}
    await call(collection, "feedback", writable=True, pairs=[{"id_a": "t1", "id_b": "t2", "similar": False}])
    assert collection.compare([("t1", "t2")]).probabilities[0] == 0
    assert collection.get("t1")[0]["price"] == 13


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("search", {}, "just one of"),
        ("search", {"query": "a", "id": "t1"}, "just one of"),
        ("search", {"query": "a", "where": {"twon": "Ely"}}, "Did you mean 'town'"),
        ("search", {"query": "a", "k": 10_000}, "50"),
        ("get", {"ids": ["t9"]}, "no item"),
        ("get", {"ids": ["t1"], "columns": ["colour"]}, "no column"),
        ("search", {"query": "a", "where": {"town": {"x" * 50_000: 1}}}, "no comparison"),
    ],
)
async def test_a_mistake_is_explained(tool, arguments, message):
    assert message in await call(tickets(), tool, **arguments)


async def test_a_path_is_only_a_text(tmp_path):
    secret = tmp_path / "secret.csv"
    secret.write_text("text\nI was charged twice\n")
    collection = tickets()
    opened = []
    sys.addaudithook(
        lambda event, arguments: event == "open" and arguments[0] in (secret, str(secret)) and opened.append(1)
    )
    for tool, arguments in [
        ("search", {"query": str(secret)}),
        ("classify", {"row": {"text": str(secret)}}),
        ("get", {"ids": [str(secret)]}),
        ("add", {"rows": str(secret)}),
        ("add", {"rows": [{"text": str(secret)}]}),
        ("feedback", {"pairs": str(secret)}),
    ]:
        await call(collection, tool, writable=True, **arguments)
    assert not opened
    collection.search(secret)
    assert opened


async def test_long_texts_come_as_passages_and_can_be_read_to_the_end():
    text = (
        "\n\n".join(f"Paragraph {number} is about parking. " * 12 for number in range(40)) + "\n\nRefunds take a week."
    )
    collection = Collection.build([{"id": f"d{number}", "text": text} for number in range(30)])
    found = await call(collection, "search", query="refunds parking", k=30)
    assert "Refunds take" in found["hits"][0]["passage"] and "fields" not in found["hits"][0]
    found = await call(collection, "search", query="parking", k=30)
    assert len(found["hits"]) < 30 and "offset" in found["note"]
    read = ""
    while len(read) < len(text):
        (item,) = (await call(collection, "get", ids=["d0"], start=len(read)))["items"]
        read += item["fields"]["text"].partition("… [cut")[0]
    assert read == text


async def test_wide_rows_and_vectors_stay_small():
    rng = np.random.default_rng(0)
    wide = Collection.build(rng.normal(size=(60, 2000)))
    assert "more" in (await call(wide, "search", id=0, k=50))["hits"][0]["fields"]["…"]
    assert await call(wide, "info") and (await call(wide, "get", ids=list(range(60))))["note"]
    async with Client(create_server(wide)) as client:
        assert max(len(tool.description) for tool in (await client.list_tools()).tools) < 4000
    embedded = Collection.build([{"v": vector, "name": "x"} for vector in rng.normal(size=(5, 64)).tolist()])
    assert (await call(embedded, "search", id=0))["hits"][0]["fields"] == {"name": "x"}
