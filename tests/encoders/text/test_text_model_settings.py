import json
import logging
import shutil

import huggingface_hub
import numpy as np
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.encoders.text import model_files, text_model
from simsearch.encoders.views import EncodedColumns
from simsearch.numeric.arrays import objects
from simsearch.serialization import dumps, loads

COMMIT = "c0ffee" + "0" * 34
CATS, PURR, QUERY, PASSAGE = 4, 5, 1, 2


def reopened(encoder, state):
    part = loads(dumps(EncodedColumns(("text",), encoder, state)))
    return part.encoder, part.state


def axes(vector):
    return np.flatnonzero(vector).tolist()


def test_what_was_assumed_is_said_and_stored(tiny_model, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "simsearch"):
        Collection.build(["cats purr"], text_model=tiny_model, path=tmp_path / "c")
    assert "do not state pooling or max_tokens" in caplog.text
    assert "256 tokens, with mean pooling" in caplog.text
    (tiny_model / "1_Pooling").mkdir()
    (tiny_model / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    text_model._open.cache_clear()
    assert axes(Collection.open(tmp_path / "c").transform(["cats purr"])[0]) == [CATS, PURR]


def test_pooling_and_prefixes_are_settings(tiny_model, tmp_path):
    last = Collection.build(["cats purr"], text_model=tiny_model, settings={"pooling": "last"})
    assert axes(last.transform(["cats purr"])[0]) == [PURR]
    prefixes = {"query_prefix": "query:", "item_prefix": "passage:"}
    collection = Collection.build(["cats"], text_model=tiny_model, settings=prefixes)
    collection.add(["purr"])
    assert axes(collection.transform(["cats"])[0]) == [QUERY, CATS]
    collection.export("vectors", tmp_path / "items.npy")
    assert list(map(axes, np.load(tmp_path / "items.npy"))) == [[PASSAGE, CATS], [PASSAGE, PURR]]


PROMPTS = "config_sentence_transformers.json"
POOLING = "1_Pooling/config.json"
ASYMMETRIC = {PROMPTS: {"prompts": {"query": "query: ", "passage": "passage: ", "document": ""}}}
DENSE = {"modules.json": [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]}


def fitted(folder, files, **settings):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    encoder = text_model.TextModel(str(folder), **settings)
    return encoder, encoder.fit(objects([]))


def assert_points_along(vector, weights):
    expected = np.zeros(len(vector))
    expected[list(weights)] = list(weights.values())
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("files", "settings", "query", "item"),
    [
        (ASYMMETRIC, {}, {QUERY: 1, CATS: 1, 0: 1}, {PASSAGE: 1, CATS: 1, 0: 1}),
        (ASYMMETRIC, {"query_prefix": "", "item_prefix": "purr"}, {CATS: 1, 0: 1}, {PURR: 1, CATS: 1, 0: 1}),
        ({PROMPTS: {"prompts": {"a": "purr "}, "default_prompt_name": "a"}}, {}, {PURR: 1, CATS: 1, 0: 1}, None),
        ({PROMPTS: {"prompts": {"a": "glued"}, "default_prompt_name": "a"}}, {}, {0: 1}, None),
        (ASYMMETRIC | {POOLING: {"pooling_mode": "mean", "include_prompt": False}}, {}, {CATS: 1, 0: 1}, None),
        ({"sentence_bert_config.json": {"do_lower_case": True}}, {}, {CATS: 1, PURR: 1}, None),
        ({PROMPTS: {"truncate_dim": CATS}}, {}, {0: 1}, None),
        ({POOLING: {"pooling_mode_weightedmean_tokens": True}}, {}, {CATS: 1, 0: 2}, None),
        (
            {"modules.json": [{"type": "Pooling", "path": "p"}], "p/config.json": {"pooling_mode": ["cls"]}},
            {},
            {CATS: 1},
            None,
        ),
        (
            {"modules.json": [{"type": "Transformer"}], "tokenizer_config.json": {"model_max_length": 1}},
            {},
            {CATS: 1},
            None,
        ),
    ],
)
def test_what_a_models_files_state_is_used(tiny_model, files, settings, query, item):
    encoder, state = fitted(tiny_model, files, **settings)
    texts = objects(["cats PURR"])  # the second word is unknown, on axis 0, unless it is put in lower case
    assert_points_along(encoder.encode_queries(texts, state)[0], query)
    assert_points_along(encoder.encode(texts, state)[0], item or query)


def test_a_graphs_own_vector_is_taken_unless_a_pooling_is_asked_for(pooling_model, tiny_model):
    texts = objects(["cats purr"])
    encoder, state = fitted(pooling_model, {}, pooling="cls")
    assert_points_along(encoder.encode(texts, state)[0], {CATS: 1})
    encoder, state = fitted(pooling_model, DENSE)
    assert_points_along(encoder.encode(texts, state)[0], {CATS: -1, PURR: -1})
    with pytest.raises(SimsearchError, match="Dense layer"):
        fitted(tiny_model, DENSE)


def test_an_earlier_state_keeps_the_reading_that_its_items_had(pooling_model):
    files = ASYMMETRIC | {"sentence_bert_config.json": {"do_lower_case": True}}
    encoder, state = fitted(pooling_model, files, query_prefix="", item_prefix="")
    earlier = {"version": 2, "source": state["source"], "weights": state["weights"], "pooling": "mean", "max_tokens": 9}
    encoder, earlier = reopened(encoder, earlier)
    assert_points_along(encoder.encode_queries(objects(["cats PURR"]), earlier)[0], {CATS: 1, 0: 1})


def test_weights_in_a_second_file_are_fingerprinted_and_needed(tiny_model):
    collection = Collection.build(["cats purr"], text_model=tiny_model)
    weights = tiny_model / "model.onnx.data"
    weights.write_bytes(weights.read_bytes()[::-1])
    text_model._open.cache_clear()
    with pytest.raises(SimsearchError, match="other weights"):
        collection.search(["cats"])
    weights.unlink()
    with pytest.raises(SimsearchError, match=r"lacks model\.onnx\.data"):
        collection.search(["cats"])


def test_a_broken_download_is_finished_and_its_revision_pinned(tiny_model, tmp_path, monkeypatch):
    snapshot = tmp_path / "snapshots" / COMMIT
    shutil.copytree(tiny_model, snapshot, ignore=shutil.ignore_patterns("*.data"))
    (tiny_model / "sentence_bert_config.json").write_text('{"max_seq_length": 40}')
    asked = []

    def download(name, revision, allow_patterns, **options):
        for path in tiny_model.iterdir():
            if path.name in allow_patterns:
                shutil.copy(path, snapshot)
        return snapshot

    def from_cache(name, file, revision):
        asked.append((name, revision))
        return str(snapshot / file)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", from_cache)
    state = text_model.TextModel("some/model@v1").fit(objects([]))
    assert (state["source"], state["max_tokens"]) == (f"some/model@{COMMIT}", 40)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: pytest.fail("a query needs no network"))
    assert axes(text_model.TextModel().encode(objects(["cats"]), state)[0]) == [CATS]
    assert asked == [("some/model", "v1"), ("some/model", COMMIT)]


def test_a_name_that_the_hub_refuses_is_our_error():
    with pytest.raises(SimsearchError, match="could not be fetched"):
        Collection.build(["cats"], text_model="not a/valid/name@abc")


def test_a_state_of_the_first_release_still_cuts_a_text_and_says_so(tiny_model):
    (tiny_model / "sentence_bert_config.json").write_text('{"max_seq_length": 3}')
    weights = model_files.digest(b"mean 3", [tiny_model / "model.onnx", tiny_model / "tokenizer.json"])
    encoder, state = reopened(text_model.TextModel(str(tiny_model)), {"source": str(tiny_model), "weights": weights})
    encoder, state = reopened(encoder, state)  # as after a write
    texts = objects(["cats cats cats purr"])
    assert encoder.passages(texts, state) is None
    with pytest.warns(SimsearchWarning, match="cut after 3 tokens"):
        assert axes(encoder.encode(texts, state)[0]) == [CATS]


@pytest.mark.parametrize("options", [{}, {"shards": 2}, {"settings": {"word_weight": 0}}])
def test_long_texts_are_told_apart_by_their_last_sentences(tiny_model, tmp_path, options):
    ends = ["cats purr .", "dogs bark .", "bees hum ."]
    texts = ["filler filler filler filler . " * 250 + end for end in ends]
    Collection.build([*texts[:2], "filler"], text_model=tiny_model, path=tmp_path / "c", **options).add(texts[2:])
    collection = Collection.open(tmp_path / "c")
    for _ in range(2):
        lines = collection.search(["purr", "bark", "hum", "filler"], k=1).to_dicts()
        assert [line["hits"][0]["id"] for line in lines] == ["0", "1", "3", "2"]
        for line, end in zip(lines, ends, strict=False):
            assert line["hits"][0]["passage"].endswith(end)
            assert len(line["hits"][0]["passage"].split()) <= 256
        assert "passage" not in lines[3]["hits"][0]
        collection.retrain(force=True)


def test_a_long_text_scores_as_its_best_passage(tiny_model):
    settings = {"word_weight": 0, "max_tokens": 16}
    text = "filler " * 11 + ". " + "cats " * 11 + "."
    hits = Collection.build([text], text_model=tiny_model, settings=settings).search(["cats"])
    assert hits.scores[0, 0] == pytest.approx(11 / np.hypot(11, 1), abs=1e-3)


def test_texts_that_share_their_best_passage_are_ordered_by_the_rest(tiny_model):
    start = "cats " * 11 + ". "
    texts = [start + "dogs bark bees hum .", start + "dogs cats bees hum ."]
    collection = Collection.build(texts, text_model=tiny_model, settings={"word_weight": 0, "max_tokens": 16})
    assert collection.search(["cats"]).ids.tolist() == [["1", "0"]]


def test_words_are_fused_with_the_hits_of_a_vector_index(tiny_model):
    rng = np.random.default_rng(0)
    known = ["cats", "purr", "dogs", "bark", "bees", "hum"]
    texts = [f"{' '.join(rng.choice(known, 6))} zx{row}" for row in range(1500)]
    collection = Collection.build(texts, text_model=tiny_model, index="hnsw")
    queries = [f"bees hum zx{row}" for row in range(20)]
    hits = collection.search(queries, k=5)
    assert collection.info()["index"] == "hnsw"
    np.testing.assert_allclose(hits.scores, collection.search(queries, k=5, exact=True).scores, atol=1e-5)
    assert (hits.ids[:, 0] == np.arange(20).astype(str)).mean() > 0.8
