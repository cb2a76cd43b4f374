"""scikit-learn estimators, as fronts over `Collection` and `fit`."""

import numbers
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

import simsearch
from simsearch.answers.tags import THRESHOLD
from simsearch.collection import Collection
from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array, dense, objects
from simsearch.tables.formats.memory import is_frame

__all__ = [
    "LandmarkClassifier",
    "LandmarkRegressor",
    "SimilarityClassifier",
    "SimilarityRegressor",
    "SimilarityTransformer",
]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Checks input as scikit-learn expects, and leaves all that is not an array of numbers to our own reader."""

    types: Mapping[str, str] | None
    settings: Mapping[str, Any] | None
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags

    def _training(self, X: Any, y: Any) -> dict[str, Any]:
        """The arguments that `Collection.build` and `fit` share."""
        if y is None:
            raise SimsearchError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        for stale in {"n_features_in_", "feature_names_in_"}.intersection(vars(self)):  # texts would set neither
            delattr(self, stale)
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        rows = self._rows(X, reset=True)
        return {"data": rows, "label": self._labels(y), "types": self.types, "settings": self.settings, "seed": seed}

    def _labels(self, y: Any) -> Array:
        labels: Array = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        if isinstance(self, RegressorMixin):
            return labels
        if labels.dtype.kind in "OU":
            missing = [row for row, label in enumerate(labels) if label in (None, "")]
            if missing:
                raise SimsearchError(f"Row {missing[0]} has no label in y. Give it one, or remove it.")
        check_classification_targets(labels)
        return labels

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self, "collection_" if isinstance(self, _Similarity) else "model_")
        return self._rows(X, reset=False)

    def _rows(self, X: Any, reset: bool) -> Any:
        if isinstance(X, str):
            raise SimsearchError("X is one string. Give a list of texts, a table or a 2-D array.")
        if is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if hasattr(self, "feature_names_in_"):
                return X
            X = np.asarray(X)  # without names, columns go by position
        if not _has_words(X):
            return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])
        if np.ndim(X) == 2:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return list(X)


class _Similarity(_Estimator):
    collection_: Collection

    def __init__(
        self,
        learner: str = "auto",
        *,
        similarity: str | None = None,
        text_model: str | None = None,
        types: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.learner = learner
        self.similarity = similarity
        self.text_model = text_model
        self.types = types
        self.settings = settings
        self.random_state = random_state

    def _build(self, training: dict[str, Any], task: str, index: str) -> None:
        self.collection_ = Collection.build(
            **training,
            task=task,
            learner=self.learner,
            similarity=self.similarity,
            text_model=self.text_model,
            index=index,
        )


class _NearestNeighbors(_Similarity):
    """Answers from the k nearest training rows."""

    def __init__(
        self,
        learner: str = "auto",
        *,
        k: int | None = None,
        similarity: str | None = None,
        text_model: str | None = None,
        index: str = "auto",
        types: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.index = index
        super().__init__(
            learner,
            similarity=similarity,
            text_model=text_model,
            types=types,
            settings=settings,
            random_state=random_state,
        )

    def _check_k(self) -> None:
        if self.k is not None and not (isinstance(self.k, numbers.Integral) and self.k >= 1):
            raise SimsearchError(f"k must be None or a whole number of at least 1, and cannot be {self.k!r}.")


class SimilarityClassifier(ClassifierMixin, _NearestNeighbors):  # type: ignore[misc]
    """Labels a row by the vote of its `k` nearest training rows, under a learned similarity.

    `y` holds a class for each row. For several labels a row, it is a matrix of 0 and 1 with a column for each label,
    as `MultiLabelBinarizer` makes, and `predict` returns such a matrix.

    The parameters are those of `Collection.build`, and training chooses `k` unless it is given. After `fit`,
    `collection_` is the collection: `collection_.save(path)` writes it for the command line and the server.
    """

    _indicator_type: np.dtype[Any] | None = None
    """That of `y`, where it is a matrix."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        self._check_k()
        indicators = _as_indicators(y)
        training = self._training(X, y)
        if indicators is None:
            self._build(training, "classify", self.index)
            self.classes_: Array = np.unique(training["label"])
            self._indicator_type = None
        else:
            self._build(training, "tags", self.index)
            self.classes_ = np.arange(indicators.shape[1])
            self._indicator_type = indicators.dtype
        return self

    def predict(self, X: Any) -> Array:
        """A class, or a row of 0 and 1, for each row. To abstain, use `collection_.classify`."""
        probabilities = self.predict_proba(X)
        if self._indicator_type is not None:
            return (probabilities > THRESHOLD).astype(self._indicator_type)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])

    def predict_proba(self, X: Any) -> Array:
        """Of shape (rows, classes_). The winner has the calibrated confidence, and the others share the rest.

        With several labels a row, each has its own probability.
        """
        queries = self._queries(X)
        probabilities = self.collection_.classify(queries, self.k).probabilities_of(self.classes_.tolist())
        if self._indicator_type is None and not np.allclose(probabilities.sum(axis=1), 1, rtol=0, atol=1e-10):
            raise SimsearchError("The classes of collection_ were changed after fit. Use its classify, or fit again.")
        return probabilities

    def _labels(self, y: Any) -> Array:
        indicators = _as_indicators(y)
        if indicators is None:
            return super()._labels(y)
        return objects(np.flatnonzero(row).tolist() for row in indicators)


class SimilarityRegressor(RegressorMixin, _NearestNeighbors):  # type: ignore[misc]
    """Estimates a row's value from those of its `k` nearest training rows, under a learned similarity.

    The parameters are those of `Collection.build`, and training chooses `k` unless it is given. After `fit`,
    `collection_` is the collection, whose `predict` also gives a 90% interval and the comparable rows.
    """

    def fit(self, X: Any, y: Any) -> Self:
        self._check_k()
        training = self._training(X, y)
        self._build(training, "regress", self.index)
        self._mean = float(np.mean(training["label"].astype(float)))
        return self

    def predict(self, X: Any) -> Array:
        """A row whose cells are all empty gets the mean of `y`."""
        queries = self._queries(X)
        predictions = self.collection_.predict(queries, self.k).predictions
        return np.where(np.isnan(predictions), self._mean, predictions)


class SimilarityTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Similarity):  # type: ignore[misc]
    """Maps rows to float32 vectors, learned so that rows of one class lie close.

    The parameters are those of `Collection.build`. After `fit`, `collection_` is the collection.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        self._build(self._training(X, y), "classify", "flat")  # it is not searched
        self._n_features_out = self.collection_.info(thorough=False)["dimensions"]
        return self

    def transform(self, X: Any) -> Array:
        queries = self._queries(X)
        return self.collection_.transform(queries)


class _Landmark(_Estimator):
    def __init__(
        self,
        similarity: Any = None,
        *,
        landmarks: int | None = None,
        types: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.similarity = similarity
        self.landmarks = landmarks
        self.types = types
        self.settings = settings
        self.random_state = random_state

    def _fit(self, training: dict[str, Any], task: str) -> None:
        if self.landmarks is not None:
            if "landmarks" in (self.settings or {}):
                raise SimsearchError("landmarks is given both as a parameter and in settings. Remove one.")
            training = training | {"settings": {**(self.settings or {}), "landmarks": self.landmarks}}
        self.model_ = simsearch.fit(**training, task=task, similarity=self.similarity)

    def _scores(self, X: Any) -> Array:
        queries = self._queries(X)
        return self.model_.scores(queries)


class LandmarkClassifier(ClassifierMixin, _Landmark):  # type: ignore[misc]
    """A large-margin classifier on the similarities to landmarks. The similarity need not be PSD, or symmetric.

    The parameters are those of `simsearch.fit`. After `fit`, `model_` is the `Model`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        training = self._training(X, y)
        self._fit(training, "classify")
        self.classes_: Array = np.unique(training["label"])  # the model's order too
        return self

    def decision_function(self, X: Any) -> Array:
        """Of shape (rows, classes_); for two classes, (rows,), and positive for the second."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return np.asarray((scores[:, 1] - scores[:, 0]) / 2)
        return scores

    def predict(self, X: Any) -> Array:
        winners = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class LandmarkRegressor(RegressorMixin, _Landmark):  # type: ignore[misc]
    """Ridge regression on the similarities to landmarks. The similarity need not be PSD, or symmetric.

    The parameters are those of `simsearch.fit`. After `fit`, `model_` is the `Model`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(self._training(X, y), "regress")
        return self

    def predict(self, X: Any) -> Array:
        return self._scores(X)[:, 0]


def _as_indicators(y: Any) -> Array | None:
    """`y` as a matrix of 0 and 1, if it gives several labels a row."""
    if _has_lists_of_labels(y):
        raise SimsearchError("y holds lists of labels. Make them a matrix of 0 and 1 with MultiLabelBinarizer.")
    if y is None or not is_multilabel(y):
        return None
    indicators = dense(y)
    if not np.isin(indicators, (0, 1)).all():  # scikit-learn lets any two whole numbers through, such as -1 and 1
        raise SimsearchError("A matrix y must hold only 0 and 1. Give 1 where a row has the label, as `y == 1` does.")
    return indicators


def _has_lists_of_labels(y: Any) -> bool:
    """The rows of a matrix have one length, so they leave no lists in an array."""
    cells = np.asarray(y, dtype=object)
    return cells.ndim == 1 and any(isinstance(cell, list | tuple | set) for cell in cells)


def _has_words(X: Any) -> bool:
    """Whether the rows are dicts, or some cell is a string."""
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    if getattr(getattr(X, "dtype", None), "kind", "O") not in "OUT" or not hasattr(X, "__array__"):
        return False
    cells = np.asarray(X)
    kinds = (str, Mapping) if cells.ndim == 1 else str
    return cells.dtype.kind in "OUT" and any(isinstance(cell, kinds) for cell in cells.flat)
