import asyncio

from langchain_tests.integration_tests import RetrieversIntegrationTests
from simsearch_langchain import SimsearchRetriever

from simsearch import Collection

PRODUCTS = [
    {"id": "p1", "title": "Oak table", "about": "Seats six, and folds away", "source": "shop", "price": 120},
    {"id": "p2", "title": "Pine table", "about": "A small one for the hall", "source": "market", "price": 40},
    {"id": "p3", "title": "Elm chair", "about": "Goes with any of our tables", "source": "shop", "price": 35},
]


class TestStandard(RetrieversIntegrationTests):
    retriever_constructor = SimsearchRetriever
    retriever_query_example = "table"

    @property
    def retriever_constructor_params(self):
        return {"collection": Collection.build(PRODUCTS)}


def test_a_passage_comes_with_its_file_and_place(tmp_path):
    filler = "\n\n".join(f"Paragraph {number} is about opening hours and parking. " * 8 for number in range(20))
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/faq.md").write_text(f"# Shop\n\n{filler}\n\n# Refunds\n\nA refund takes five days.\n")
    (tmp_path / "notes/other.md").write_text("Our vans are green.\n")
    Collection.build(tmp_path / "notes", path=tmp_path / "c")
    (found,) = SimsearchRetriever(collection=str(tmp_path / "c"), k=1).invoke("how long does a refund take")
    assert "five days" in found.page_content and len(found.page_content) < len(filler) / 4
    assert (found.metadata["source"], found.metadata["heading"]) == ("faq.md", "Refunds")
    assert "five days" not in str(found.metadata) and found.metadata["line"] > 1


def test_a_row_keeps_its_other_columns_and_takes_the_options_of_search():
    retriever = SimsearchRetriever(collection=Collection.build(PRODUCTS), where={"price": {"<": 100}})
    first, _ = retriever.invoke("pine table")
    assert "Pine table" in first.page_content and "for the hall" in first.page_content
    assert (first.metadata["source"], first.metadata["fields.source"], first.metadata["price"]) == ("p2", "market", 40)
    found = asyncio.run(retriever.ainvoke("table", where=None, distinct="source"))
    assert sorted(each.metadata["fields.source"] for each in found) == ["market", "shop"]


def test_a_collection_without_a_text_column():
    tagged = Collection.build([{"tags": ["red", "wool"]}, {"tags": ["blue", "silk"]}])
    assert "silk" in SimsearchRetriever(collection=tagged, k=1).invoke("silk")[0].page_content
