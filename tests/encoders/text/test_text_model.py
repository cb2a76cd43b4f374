import json
import os
import shutil
import sys

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.encoders.text import model_files, onnx_model, text_model

NAME = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["my card has not arrived", "how do I bake bread at home without yeast?", "the striker scored twice", "hi"]


@pytest.fixture(scope="module")
def folder():
    try:
        return model_files.locate(NAME).folder
    except SimsearchError as error:
        pytest.skip(f"the text model is out of reach: {error}")


@pytest.fixture
def own_copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "model", copy_function=os.symlink)


def token_states(folder, text):
    import onnxruntime
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # from 1.0 on
        tokenizer = tokenizer.compile()
    ids = np.array([np.trim_zeros(tokenizer.encode(text).ids)], np.int64)  # the file asks for padding, with zeros
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return onnxruntime.InferenceSession(folder / "onnx/model.onnx").run(None, inputs)[0][0]


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_embeddings_are_pooled_as_the_files_say(own_copy, pooling):
    if pooling == "cls":
        (own_copy / "1_Pooling").mkdir()
        (own_copy / "1_Pooling/config.json").write_text(
            json.dumps({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
        )
    states = token_states(own_copy, TEXTS[1])
    expected = states[0] if pooling == "cls" else states.mean(axis=0)
    found = Collection.build(TEXTS, text_model=own_copy).transform(TEXTS)[1]
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-5)


def test_meaning_is_found_and_embeddings_are_kept(folder, tmp_path, monkeypatch):
    collection = Collection.build(TEXTS, label=list("abab"), text_model=NAME, path=tmp_path / "c")
    collection.add(["a recipe for flatbread"])
    collection.feedback([("0", "1")], queries=["dough"])
    assert collection.search(["football goals", "still waiting for the delivery"], k=1).ids.tolist() == [["2"], ["0"]]
    assert collection.classify([""]).labels.tolist() == [None]
    assert collection.get("3") == [{"text": "hi"}]
    monkeypatch.setattr(onnx_model.OnnxModel, "embed", lambda *_: pytest.fail("embedded again"))
    reopened = Collection.open(tmp_path / "c")
    assert reopened.retrain(force=True)["switched"]
    assert reopened.similar_to(["4"], k=1).ids.tolist() == [["1"]]


def test_other_weights_and_a_missing_model_are_refused(own_copy, tmp_path, monkeypatch):
    collection = Collection.build(TEXTS, text_model=own_copy, path=tmp_path / "c")
    before = collection.search(["bread"]).scores
    moved = own_copy.rename(tmp_path / "moved")
    text_model._open.cache_clear()
    with pytest.raises(SimsearchError, match="SIMSEARCH_TEXT_MODEL"):
        collection.search(["bread"])
    monkeypatch.setenv("SIMSEARCH_TEXT_MODEL", str(moved))
    assert np.array_equal(collection.search(["bread"]).scores, before)

    graph = moved / "onnx/model.onnx"
    weights = bytearray(graph.read_bytes())
    weights[len(weights) // 4] ^= 1
    graph.unlink()
    graph.write_bytes(weights)
    text_model._open.cache_clear()
    with pytest.raises(SimsearchError, match="other weights"):
        collection.search(["bread"])


def test_a_missing_extra_names_its_install_command(own_copy, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SimsearchError, match=r"pip install .*\[text\]"):
        Collection.build(TEXTS, text_model=own_copy)
