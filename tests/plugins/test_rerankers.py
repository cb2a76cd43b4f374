"""An installed re-ranker, through the command line."""

from pathlib import Path

import pytest

CHEAPEST = '''
import dataclasses, simsearch

@simsearch.hookimpl
def simsearch_rerankers():
    return [simsearch.Entry("cheapest", "cheap:Cheapest")]

@dataclasses.dataclass(frozen=True)
class Cheapest:
    """The cheapest of the near items first."""
    depth: int = 50

    def rescore(self, query, items, scores):
        return [-item["price"] for item in items]
'''


@pytest.fixture(autouse=True)
def shop(site, cli):
    """The larger an item's id, the larger and cheaper it is."""
    site.install("cheap", cheap=CHEAPEST)
    Path("shop.csv").write_text("id,size,price\n" + "".join(f"{n},{n},{100 - n}\n" for n in range(10)))
    assert cli("build", "shop.csv", "--columns", "size", "--out", "c").status == 0


@pytest.mark.parametrize("query", [("--id", 0), ("--like", 0), ("--row", '{"size": 0.9}', "--where", "size>0")])
def test_reorders_as_many_hits_as_its_setting_says(cli, query):
    def found(*options):
        (line,) = cli("query", "c", *query, "-k", 2, "--json", *options).lines
        return [hit["id"] for hit in line["hits"]]

    assert found() == ["1", "2"]
    assert found("--rerank", "cheapest") == ["9", "8"]
    assert found("--rerank", "cheapest", "--set", "depth=4") == ["4", "3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--rerank", "cheapst"), "Did you mean 'cheapest'"),
        (("--rerank", "cheapest", "--set", "depth=many"), "a whole number"),
        (("--set", "depth=4"), "Give --rerank"),
    ],
)
def test_a_mistake_is_named(cli, options, message):
    run = cli("query", "c", "--id", 0, *options)
    assert (run.status, run.out) == (2, "") and message in run.err


def test_is_listed_and_passes_the_checks_that_need_no_examples(cli):
    (line,) = cli("plugins", "cheapest", "--check", "--json").lines
    assert (line["kind"], line["checks"]) == ("reranker", {"signature": None, "depth": None})
