import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from simsearch import Collection, SimsearchError
from simsearch.answers.classes import Classes
from simsearch.estimators import (
    LandmarkClassifier,
    LandmarkRegressor,
    SimilarityClassifier,
    SimilarityRegressor,
    SimilarityTransformer,
)

# With these fixed, there is no search for them, which is most of a fit's time.
SHORT = {"steps": 15}
FIXED = {"scaling": "standard", "ridge": 0.1, "decay": 1.0}
ESTIMATORS = [
    SimilarityClassifier("neighbors", settings=SHORT),
    SimilarityTransformer("neighbors", settings=SHORT),
    LandmarkClassifier("euclidean", settings=FIXED),
    LandmarkRegressor("euclidean", settings=FIXED),
]
CLASSIFIERS = [SimilarityClassifier("none"), LandmarkClassifier(settings={"ridge": 0.1})]
FRUIT = np.array(["pear", "apple", "fig"])


def name(estimator):
    return type(estimator).__name__


def answers(estimator, rows):
    return estimator.predict(rows) if hasattr(estimator, "predict") else estimator.transform(rows)


def tickets(count, seed):
    """The label is told by the text for two classes, and by the category for the third."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=count)
    topics = np.where(codes == 2, rng.integers(2, size=count), codes)
    words = ["my parcel has not arrived after day", "please refund the double charge on bill"]
    frame = {
        "text": [f"{words[topic]} {rng.integers(1000)}" for topic in topics],
        "plan": pd.Categorical(np.where(codes == 2, "gold", "free")),
        "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(5, size=count)),
    }
    return pd.DataFrame(frame), np.array(["delivery", "billing", "vip"])[codes]


@estimator_checks.parametrize_with_checks([*ESTIMATORS, SimilarityRegressor("none")])
@pytest.mark.slow
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name)
def test_column_names_are_checked_as_scikit_learn_does(estimator):
    estimator_checks.check_dataframe_column_names_consistency(name(estimator), clone(estimator))


@pytest.mark.filterwarnings("ignore:X .* feature names")  # the check mixes arrays and frames on purpose
def test_the_transformer_names_its_columns():
    for check in ("check_transformer_get_feature_names_out", "check_set_output_transform_pandas"):
        getattr(estimator_checks, check)("SimilarityTransformer", clone(ESTIMATORS[1]))


@pytest.mark.parametrize("kind", [SimilarityClassifier, LandmarkClassifier])
def test_the_defaults_find_planted_classes(kind, planted):
    assert kind().fit(*planted(60, width=3)).score(*planted(200, width=3, seed=1)) > 0.85


def test_with_nothing_learned_it_is_nearest_neighbour_on_standard_scores(planted):
    (rows, labels), (queries, _) = planted(), planted(seed=1)
    oracle = make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(rows, labels)
    assert_array_equal(SimilarityClassifier("none", k=1).fit(rows, labels).predict(queries), oracle.predict(queries))


@pytest.mark.parametrize("k", [None, 2])
def test_the_top_probability_is_the_collections_answer_and_confidence(planted, k):
    (rows, labels), (queries, _) = planted(), planted(seed=1)
    first_seen = np.argsort(labels, kind="stable")
    fitted = SimilarityClassifier("none", k=k).fit(rows[first_seen], FRUIT[labels[first_seen]])
    probabilities, answer = fitted.predict_proba(queries), fitted.collection_.classify(queries, k)
    assert fitted.classes_.tolist() == ["apple", "fig", "pear"]
    assert (
        fitted.classes_[probabilities.argmax(axis=1)].tolist()
        == answer.labels.tolist()
        == list(fitted.predict(queries))
    )
    assert_allclose(probabilities.max(axis=1), np.maximum(answer.confidence, 1 / 3), atol=1e-5)


@given(st.lists(st.integers(0, 9), min_size=2, max_size=8).filter(any), st.floats(0, 1))
def test_probabilities_keep_the_order_of_the_vote(votes, confidence):
    shares = np.array([votes]) / sum(votes)
    (probabilities,), _ = Classes().probabilities(
        shares, np.arange(len(votes))[None], np.array([confidence]), len(votes)
    )
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities.min() >= 0
    assert (np.delete(probabilities, shares.argmax()) < probabilities[shares.argmax()]).all()
    assert (np.diff(probabilities[np.argsort(-shares[0], kind="stable")]) <= 1e-12).all()


def test_the_transformer_helps_a_pipeline_and_keeps_the_collections_distances(planted):
    train, test = planted(width=20), planted(width=20, seed=1)
    ours = make_pipeline(SimilarityTransformer("neighbors", settings={"steps": 100}), KNeighborsClassifier())
    plain = make_pipeline(StandardScaler(), KNeighborsClassifier())
    assert ours.fit(*train).score(*test) > plain.fit(*train).score(*test) + 0.05
    nearest = cdist(ours[0].transform(test[0]), ours[0].transform(train[0])).min(axis=1)
    assert_allclose(-ours[0].collection_.search(test[0], 1).scores[:, 0], nearest, atol=1e-3)


def test_grid_search_reaches_the_parameters(planted):
    pipeline = make_pipeline(StandardScaler(), SimilarityClassifier())
    search = GridSearchCV(
        pipeline, {"similarityclassifier__learner": ["none", "neighbors"]}, cv=2, scoring="neg_log_loss"
    )
    assert search.fit(*planted(width=20)).best_estimator_[-1].collection_.info()["learner"] == "neighbors"
    rows, _ = planted(width=2)
    search = GridSearchCV(ESTIMATORS[3], {"landmarks": [2, 60]}, cv=2).fit(rows, np.sin(2 * rows[:, 0]) * rows[:, 1])
    assert search.best_estimator_.model_.info()["landmarks"] == 60
    assert search.best_score_ > 0.8


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name)
@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas, lambda frame: frame.to_dict("records")])
def test_tables_with_text_categories_and_gaps(estimator, form):
    (train, labels), (test, truth) = tickets(90, 0), tickets(40, 1)
    assert clone(estimator).fit(form(train), labels).score(form(test), truth) > 0.9


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name)
@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda texts: np.array(texts)[:, None]])
def test_texts(estimator, form):
    texts = [f"{words} {number}" for number in range(8) for words in ("where is my parcel", "refund this charge")]
    fitted = clone(estimator).fit(np.eye(4), [0, 0, 1, 1]).fit(form(texts), [True, False] * 8)
    assert fitted.predict(form(["a refund please", "parcel is late"])).tolist() == [False, True]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name)
def test_joblib_keeps_the_answers(estimator, planted, tmp_path):
    rows, labels = planted(80)
    fitted = clone(estimator).fit(rows, labels)
    joblib.dump(fitted, tmp_path / "model.joblib")
    assert_array_equal(answers(joblib.load(tmp_path / "model.joblib", mmap_mode="r"), rows), answers(fitted, rows))


def test_a_saved_classifier_answers_on_the_command_line(cli, tmp_path):
    (train, labels), (test, _) = tickets(60, 0), tickets(20, 1)
    fitted = SimilarityClassifier("landmark", settings=SHORT).fit(train, labels)
    fitted.collection_.save(tmp_path / "tickets")
    test.to_csv(tmp_path / "test.csv", index=False)
    lines = cli("classify", tmp_path / "tickets", "--file", tmp_path / "test.csv", "--json").lines
    assert [line["label"] for line in lines] == fitted.predict(test).tolist()


def test_a_collection_is_a_similarity_that_survives_clone(planted):
    learned = Collection.build(planted()[0], label=planted()[1], learner="neighbors", settings=SHORT)
    assert clone(LandmarkClassifier(learned)).fit(*planted(60, seed=1)).score(*planted(seed=2)) > 0.85


@pytest.mark.parametrize(
    ("estimator", "rows", "labels", "message"),
    [
        (SimilarityClassifier(k=0), np.eye(2), [0, 1], "k must be"),
        (SimilarityClassifier("nieghbors"), np.eye(2), [0, 1], "Did you mean 'neighbors'"),
        (SimilarityClassifier(), np.eye(2), ["a", None], "Row 1 has no label"),
        (SimilarityClassifier(), np.eye(2), ["", "a"], "Row 0 has no label"),
        (SimilarityClassifier(), ["a", "b"], [0, 1, 1], "3 labels for 2 rows"),
        (SimilarityClassifier(), np.eye(2), [["a"], ["a", "b"]], "MultiLabelBinarizer"),
        (SimilarityClassifier(), "one text", [0], "one string"),
        (LandmarkRegressor(landmarks=2, settings={"landmarks": 3}), np.eye(2), [0, 1], "both"),
    ],
)
def test_mistakes_are_named(estimator, rows, labels, message):
    with pytest.raises(SimsearchError, match=message):
        estimator.fit(rows, labels)


def test_a_class_added_behind_the_classifier_is_not_answered_wrongly():
    fitted = SimilarityClassifier("none").fit(np.eye(2), ["a", "b"])
    fitted.collection_.add([[5.0, 5.0]], label=["c"])
    with pytest.raises(SimsearchError, match="changed after fit"):
        fitted.predict([[5.0, 5.0]])


def test_with_nothing_learned_the_regressor_is_the_nearest_rows_value(planted):
    rows, queries = planted()[0], planted(seed=1)[0]
    oracle = make_pipeline(StandardScaler(), KNeighborsRegressor(1)).fit(rows, rows[:, 0])
    assert_allclose(SimilarityRegressor("none", k=1).fit(rows, rows[:, 0]).predict(queries), oracle.predict(queries))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_several_labels_a_row_and_rows_with_none(form):
    rows = np.random.default_rng(0).normal(size=(600, 3))
    truth = (rows > 0.3).astype(int)
    fitted = SimilarityClassifier("none").fit(rows[:400], form(truth[:400]))
    found = fitted.predict(rows[400:])
    assert f1_score(truth[400:], found, average="micro") > 0.9
    assert (found[~truth[400:].any(axis=1)] == 0).mean() > 0.9
    assert_array_equal(fitted.predict_proba(rows[400:]) > 0.5, found)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, ESTIMATORS[0]], ids=name)
def test_after_a_vectorizer(estimator):
    texts = [f"{words} {number}" for number in range(20) for words in ("where is my parcel", "refund this charge")]
    pipeline = make_pipeline(TfidfVectorizer(), clone(estimator)).fit(texts, ["delivery", "billing"] * 20)
    assert pipeline.predict(["a refund please", "parcel is late"]).tolist() == ["billing", "delivery"]


@pytest.mark.parametrize("estimator", [*ESTIMATORS, SimilarityRegressor("none")], ids=name)
def test_a_pickle_names_no_private_module(estimator, planted):
    pickled = pickle.dumps(clone(estimator).fit(*planted(40)), protocol=3)
    named = {argument.split()[0] for code, argument, _ in pickletools.genops(pickled) if code.name == "GLOBAL"}
    assert {module for module in named if module.startswith("simsearch")} <= {"simsearch", "simsearch.estimators"}


def test_a_matrix_of_plus_and_minus_one_is_refused(planted):
    rows, labels = planted(30)
    signs = np.where(labels[:, None] == np.arange(3), 1, -1)
    with pytest.raises(ValueError, match="only 0 and 1"):
        SimilarityClassifier("none").fit(rows, signs)
