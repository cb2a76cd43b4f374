"""In a question, a string is a text and a path is a file."""

from pathlib import Path

import numpy as np
import pytest

import simsearch
from simsearch import Collection, SimsearchError

TEXTS = ["my card was declined", "reset my password", "the invoice is wrong"]


@pytest.fixture
def items(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("invoice", "settings.env", "more.csv"):
        Path(name).write_text("text\nreset my password\n")
    return Collection.build(TEXTS, label=["cards", "login", "billing"], learner="none")


@pytest.mark.parametrize("text", ["invoice", "settings.env", "/", "."])
def test_a_string_is_a_text_even_if_a_file_has_that_name(items, text):
    for verb in (items.search, items.classify, items.match):
        assert verb(text).to_dicts() == verb([text]).to_dicts()
    np.testing.assert_array_equal(items.transform(text), items.transform([text]))


def test_so_it_is_for_estimates_and_fitted_models(items):
    texts = TEXTS * 4
    prices = Collection.build(texts, label=[1.0, 2.0, 3.0] * 4, task="regress", learner="none")
    assert prices.predict("invoice", k=1).predictions[0] == 3
    model = simsearch.fit(texts, task="classify", label=["cards", "login", "billing"] * 4)
    assert model.predict("invoice").tolist() == model.predict(["invoice"]).tolist()


@pytest.mark.parametrize("text", ["more.csv", "absent.CSV", "see rows.jsonl.gz", "photo.jpg"])
def test_a_string_with_a_readers_suffix_is_refused_whether_or_not_the_file_exists(items, text):
    with pytest.raises(SimsearchError) as error:
        items.classify(text)
    assert f"[{text!r}]" in str(error.value) and f"Path({text!r})" in str(error.value)


def test_a_path_is_a_file_and_so_is_a_string_where_whole_tables_are_given(items):
    assert items.classify(Path("more.csv")).labels.tolist() == ["login"]
    assert items.feedback([(0, "1")], queries="more.csv") == 1
    assert len(items.suggest(1, queries="more.csv")) == 1
    assert items.add("more.csv") == ["3"]


def test_the_shell_does_not_take_a_file_for_a_text(items, cli):
    items.save("items")
    run = cli("classify", "items", "more.csv")
    assert run.status and "--file" in run.err
