import datetime
import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_tests.integration_tests import VectorStoreIntegrationTests
from simsearch_langchain import SimsearchVectorStore

from simsearch import Collection, SimsearchError

EMBEDDING = DeterministicFakeEmbedding(size=16)
DOCUMENTS = [
    Document(
        id=f"d{number}",
        page_content=f"text {number}",
        metadata={"year": 2000 + number % 9, "kind": "abc"[number % 3], "new": number % 2 == 0}
        | ({"rare": number / 2} if number > 40 else {}),
    )
    for number in range(60)
]


class TestInMemory(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self):
        return SimsearchVectorStore(self.get_embeddings())


class TestInAFolder(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, tmp_path):
        return SimsearchVectorStore(self.get_embeddings(), tmp_path)


@pytest.fixture(scope="module")
def stores():
    """Ours, filled a document at a time, and LangChain's own as the oracle."""
    ours = SimsearchVectorStore(EMBEDDING)
    for document in DOCUMENTS:
        ours.add_documents([document])
    return ours, InMemoryVectorStore.from_documents(DOCUMENTS, EMBEDDING)


@pytest.mark.parametrize(
    ("filter", "passes"),
    [
        ({}, lambda m: True),
        ({"kind": "a", "new": True}, lambda m: m["kind"] == "a" and m["new"]),
        ({"year": {"$gte": 2003, "$lt": 2006}}, lambda m: 2003 <= m["year"] < 2006),
        ({"kind": {"$in": ["a", "b"]}, "year": {"$nin": [2001]}}, lambda m: m["kind"] != "c" and m["year"] != 2001),
        ({"$or": [{"kind": "a"}, {"rare": {"$gt": 25}}]}, lambda m: m["kind"] == "a" or m.get("rare", 0) > 25),
        (
            {"$and": [{"rare": {"$ne": 21}}, {"year": {"$lte": 2006}}]},
            lambda m: m.get("rare") != 21 and m["year"] < 2007,
        ),
        ({"rare": None}, lambda m: "rare" not in m),
        ({"absent": 1}, lambda m: False),
        ({"Kind": "a"}, lambda m: False),
        ({"absent": {"$ne": 1}}, lambda m: True),
        ({"$or": [{"absent": 1}, {"kind": "b"}]}, lambda m: m["kind"] == "b"),
        ({"kind": {"$in": []}}, lambda m: False),
    ],
)
def test_filters_and_scores_are_those_of_langchains_own_store(stores, filter, passes):
    ours = stores[0].similarity_search_with_score("query", 60, filter=filter)
    theirs = stores[1].similarity_search_with_score("query", 60, filter=lambda each: passes(each.metadata))
    assert [each[0] for each in ours] == [each[0] for each in theirs]
    assert [each[1] for each in ours] == pytest.approx([each[1] for each in theirs], abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"k": 6, "fetch_k": 9, "lambda_mult": 0.1}])
def test_so_is_maximal_marginal_relevance(stores, options):
    ours, theirs = (each.as_retriever(search_type="mmr", search_kwargs=options).invoke("query") for each in stores)
    assert ours == theirs != stores[0].similarity_search("query", len(ours))
    assert {each.metadata["kind"] for each in stores[0].max_marginal_relevance_search("q", filter={"kind": "a"})} == {
        "a"
    }
    assert stores[0].max_marginal_relevance_search("q", filter={"kind": "z"}) == []


@pytest.mark.filterwarnings("error")
def test_relevance_is_from_0_to_1_and_takes_a_threshold(stores):
    scores = [score for _, score in stores[0].similarity_search_with_relevance_scores("text 7", 60)]
    assert (scores[0], scores[-1]) == pytest.approx((1, 0), abs=1e-5)
    retriever = stores[0].as_retriever(
        search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.99}
    )
    assert retriever.invoke("text 7") == stores[0].similarity_search("text 7", score_threshold=0.99) == [DOCUMENTS[7]]


def test_any_text_and_metadata_come_back_from_the_folder(tmp_path):
    odd = [
        {"a": None, "A": 1, "id": 7, "text": "x"},
        {"a": {"b": [1, {}]}, "": "", " a ": 2**70},
        {"a": ["1", 2.0]},
        {},
    ]
    texts = ["", "  padded\r\n", "notes.csv", "[1, 2]"]
    ids = SimsearchVectorStore(EMBEDDING, tmp_path / "c").add_texts(texts, odd)
    found = SimsearchVectorStore(EMBEDDING, tmp_path / "c").get_by_ids(ids[::-1])[::-1]
    assert [(each.page_content, each.metadata) for each in found] == list(zip(texts, odd, strict=True))


def test_what_json_lacks_is_converted_or_refused():
    store = SimsearchVectorStore.from_texts(["a"], EMBEDDING, [{"on": datetime.date(2024, 1, 5), "n": np.int64(3)}])
    assert store.similarity_search("a", filter={"on": {"$gt": "2024-01-01"}})[0].metadata == {
        "on": "2024-01-05",
        "n": 3,
    }
    with pytest.raises(SimsearchError, match="cannot hold a builtin"):
        store.add_texts(["b"], [{"f": operator.add}])


def test_a_replaced_document_loses_its_old_keys_and_the_last_of_an_id_wins():
    store = SimsearchVectorStore.from_texts(["a"], EMBEDDING, [{"page": 1}], ids=["x"])
    assert store.add_texts(["b", "c"], [{}, {"pages": 2}], ids=["x", "x"]) == ["x", "x"]
    assert store.similarity_search("a", filter={"page": 1}) == []
    assert store.similarity_search("a") == [Document(id="x", page_content="c", metadata={"pages": 2})]


def test_deleting_needs_ids_or_a_filter():
    store = SimsearchVectorStore.from_documents(DOCUMENTS, EMBEDDING)
    for nothing in ({}, {"filter": {}}, {"filter": {"absent": {"$ne": 1}}}, {"where": {"kind": "a"}}):
        with pytest.raises(SimsearchError):
            store.delete(**nothing)
    store.delete([])
    store.delete(filter={"kind": "a"})
    store.delete(["d1", "d2", "unknown"], filter={"kind": "b"})
    assert len(store.collection) == 39


def test_writers_that_start_together_lose_nothing(tmp_path):
    def write(document):
        SimsearchVectorStore(EMBEDDING, tmp_path / "c").add_documents([document])

    reader = SimsearchVectorStore(EMBEDDING, tmp_path / "c")
    assert reader.similarity_search("q") == []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, DOCUMENTS[:8]))
    assert len(reader.similarity_search("q", 20)) == 8


def test_mistakes_are_named(stores, tmp_path):
    for filter, message in [(len, "is a dict"), ({"a": {"$like": 1}}, "no comparison"), ({"$not": {}}, "joined by")]:
        with pytest.raises(SimsearchError, match=message):
            stores[0].similarity_search("q", filter=filter)
    with pytest.raises(SimsearchError, match="16"):
        stores[0].similarity_search_by_vector([1.0, 2.0])
    Collection.build(["a text"], path=tmp_path / "other")
    with pytest.raises(SimsearchError, match="SimsearchRetriever"):
        SimsearchVectorStore(EMBEDDING, tmp_path / "other").add_texts(["a"])
