import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer

from simsearch import Collection, SimsearchError
from simsearch.encoders.text.ngrams import Ngrams
from simsearch.numeric.arrays import objects


def test_word_ngrams_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    texts = [
        " ".join(rng.choice(["Red", "green", "apple", "pear", "ripe", "a"], rng.integers(1, 9))) for _ in range(40)
    ]
    state = Ngrams().fit(objects(texts))
    words = Ngrams().encode(objects(texts), state)[:, : Ngrams().sections(state)[0]].toarray()
    oracle = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+").fit_transform(texts)
    np.testing.assert_allclose(1 - cdist(words, words, "cosine"), (oracle @ oracle.T).toarray(), atol=1e-5)


@pytest.mark.parametrize(
    ("query", "match"),
    [
        ("東京の天気", "明日の東京の天気は晴れ"),
        ("ПОГОДА", "какая погода завтра"),
        ("मौसम", "आज मौसम कैसा है"),
        ("kxtg6700", "Panasonic KX-TG6700 phone"),
        ("ｗｅａｔｈｅｒ", "weather tomorrow"),
        ("🍕", "🍕 tonight?"),
    ],
)
def test_text_is_found_in_any_script(query, match):
    others = [
        "大阪でラーメンを食べる",
        "где мой заказ",
        "मेरा पार्सल कहाँ है",
        "Sony KX-AB1200 phone",
        "where is my parcel",
        "🚗 tonight?",
    ]
    hits = Collection.build([*others, match]).search([query], k=2)
    assert hits.fields[0][0]["text"] == match and hits.scores[0, 0] > hits.scores[0, 1]


def test_a_word_first_seen_in_an_added_item_is_found():
    collection = Collection.build(["red apple", "green pear", "ripe plum"])
    collection.add(["red zucchini", "red kohlrabi"])
    assert collection.search(["kohlrabi"], k=1).fields[0][0]["text"] == "red kohlrabi"


def test_plain_is_euclidean_on_standardised_numbers_and_one_hot_categories():
    rng = np.random.default_rng(0)
    days = rng.integers(1000, size=60)
    frame = pd.DataFrame({"size": rng.normal(50, 9, 60), "colour": rng.choice(["red", "blue", "green"], 60)})
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    frame.loc[3, "size"] = np.nan
    numbers = np.column_stack([frame["size"].fillna(frame["size"].mean()), days])
    oracle = np.hstack([(numbers - numbers.mean(axis=0)) / numbers.std(axis=0), pd.get_dummies(frame["colour"])])
    collection = Collection.build(frame)
    true = np.delete(-np.sort(cdist(oracle, oracle))[:, :10], 3, axis=0)
    np.testing.assert_allclose(collection.search(frame.drop(index=3)).scores, true, atol=1e-5)
    unseen = collection.search(frame[:1].assign(colour="mauve"), k=1)
    assert (unseen.ids[0, 0], unseen.scores[0, 0]) == ("0", pytest.approx(-1))


def test_plain_is_the_cosine_on_embeddings():
    vectors = np.random.default_rng(0).normal(1, 1, size=(50, 6))
    rows = [{"embedding": vector.tolist()} for vector in vectors]
    np.testing.assert_allclose(
        Collection.build(rows).search(rows).scores, 1 - np.sort(cdist(vectors, vectors, "cosine"))[:, :10], atol=1e-5
    )


@pytest.mark.parametrize("learner", ["none", "auto", "neighbors", "landmark", "bilinear", "weighted-diff", "fields"])
def test_a_table_of_every_type_is_learned_stored_and_reopened(learner, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {
            "note": f"{['my parcel is late', 'please refund the payment'][i % 2]} "
            f"{rng.choice(['today', 'again', 'now'])} no {i}",
            "price": None if i % 7 == 0 else rng.normal(10),
            "shop": str(rng.choice(["north", "south"])),
            "day": f"2024-03-{1 + i % 27:02}",
            "tags": rng.choice(list("abcd"), 2).tolist(),
            "embedding": rng.normal(size=3).tolist(),
            "topic": ["late", "refund"][i % 2],
        }
        for i in range(120)
    ]
    settings = {"steps": 150} if learner not in ("none", "auto", "fields") else {}
    built = Collection.build(rows[:100], label="topic", learner=learner, settings=settings, path=tmp_path / "c")
    reopened = Collection.open(tmp_path / "c")
    assert set(reopened.info()["columns"].values()) == {"text", "number", "category", "date", "tokens", "vector"}
    assert np.array_equal(built.search(rows[100:]).scores, reopened.search(rows[100:]).scores)
    if learner != "none":
        assert (reopened.classify(rows[100:]).labels == ["late", "refund"] * 10).mean() >= 0.9


def test_a_similarity_given_the_wrong_kind_of_column_says_so():
    with pytest.raises(SimsearchError, match="'edit' compares text"):
        Collection.build(np.eye(3), learner="none", similarity="edit")
    with pytest.raises(SimsearchError, match="'emd' compares numbers"):
        Collection.build(["a b", "c d"], learner="none", similarity="emd")


@pytest.mark.parametrize(
    "texts",
    [
        ["Warfarin 25 mg", "Warfarin 2.5 mg", "Warfarin 2,5 mg", "Warfarin .25 mg", "Warfarin 2-5 mg"],
        ["bolt 12 inch", "bolt 1/2 inch", "bolt 1.2 inch", "bolt 1:2 inch"],
        ["store at 20 degrees", "store at -20 degrees", "store at <20 degrees", "store at >20 degrees"],
        ["learn C today", "learn C++ today", "learn C# today"],
        ["alcohol 5 by volume", "alcohol 5% by volume"],
    ],
)
def test_a_mark_that_changes_the_meaning_tells_texts_apart(texts):
    hits = Collection.build(texts).search([f"{text.upper()}!" for text in texts], k=2)
    assert hits.ids[:, 0].tolist() == list(map(str, range(len(texts))))
    assert (hits.scores[:, 0] - hits.scores[:, 1] > 0.02).all()


def test_the_identical_text_comes_first_however_slight_the_difference():
    texts = ["5 MW", "5 mW", "type A-", "type A", "re-sign", "resign", "x²", "x2", "?!", "!?", "no no", "no no no"]
    assert Collection.build(texts).search(texts, k=1).ids[:, 0].tolist() == list(map(str, range(len(texts))))


@pytest.mark.parametrize("settings", [{}, {"word_weight": 1}])
def test_a_code_is_found_with_or_without_its_dashes(settings):
    texts = ["Sony PS-LX250H", "Sony PSLX350H", "Garmin 010-10723-03", "Garmin 0101072304"]
    hits = Collection.build(texts, settings=settings).search(["PS-LX350H", "pslx250h", "0101072303"], k=1)
    assert hits.ids[:, 0].tolist() == ["1", "0", "2"]


@pytest.mark.parametrize("similarity", ["euclidean", "dot"])
def test_a_named_similarity_sees_a_vector_columns_own_values(similarity, tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 5)) * rng.uniform(0.2, 5, (40, 1))
    Collection.build([{"v": v.tolist()} for v in vectors], learner="none", similarity=similarity, path=tmp_path / "c")
    true = vectors @ vectors.T if similarity == "dot" else -cdist(vectors, vectors)
    np.testing.assert_allclose(
        Collection.open(tmp_path / "c").search(vectors).scores, -np.sort(-true)[:, :10], atol=1e-4
    )


def test_many_middling_categories_are_sparse_and_score_as_one_hot():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: [f"v{value}" for value in rng.integers(120, size=600)] for name in "abc"})
    collection = Collection.build(frame, types=dict.fromkeys(frame, "category"))
    assert all(part.sparse for part in collection._state().ranker.view.parts)
    differing = (frame.to_numpy()[:20, None] != frame.to_numpy()).sum(axis=2)
    np.testing.assert_allclose(
        collection.search(frame[:20]).scores, -np.sqrt(2 * np.sort(differing)[:, :10]), atol=1e-5
    )
