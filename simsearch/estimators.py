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
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from simsearch import modelling
from simsearch.arrays import Array
from simsearch.collection import Collection
from simsearch.errors import SimsearchError
from simsearch.tables.sources import is_frame

__all__ = ["LandmarkClassifier", "LandmarkRegressor", "SimilarityClassifier", "SimilarityTransformer"]

_UNVOTED = 0.02  # the share of a vote that is spread over all classes, so that none is impossible


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Checks input as scikit-learn expects, and leaves all that is not an array of numbers to our own reader."""

    types: Mapping[str, str] | None
    settings: Mapping[str, Any] | None
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _training(self, X: Any, y: Any) -> dict[str, Any]:
        """The arguments that `Collection.build` and `fit` share."""
        if y is None:
            raise SimsearchError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        for stale in {"n_features_in_", "feature_names_in_"}.intersection(vars(self)):  # texts would set neither
            delattr(self, stale)
        rows = self._rows(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        if not isinstance(self, RegressorMixin):
            if y.dtype.kind in "OU" and (missing := [row for row, label in enumerate(y) if label in (None, "")]):
                raise SimsearchError(f"Row {missing[0]} has no label in y. Give it one, or remove it.")
            check_classification_targets(y)
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return {"data": rows, "label": y, "types": self.types, "settings": self.settings, "seed": seed}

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
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        return validate_data(self, X, reset=reset, skip_check_array=True) if np.ndim(X) == 2 else list(X)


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
        self.learner, self.similarity, self.text_model = learner, similarity, text_model
        self.types, self.settings, self.random_state = types, settings, random_state

    def _build(self, training: dict[str, Any], index: str) -> None:
        self.collection_ = Collection.build(
            **training, learner=self.learner, similarity=self.similarity, text_model=self.text_model, index=index
        )


class SimilarityClassifier(ClassifierMixin, _Similarity):  # type: ignore[misc]
    """Labels a row by the vote of its `k` nearest training rows, under a learned similarity.

    The parameters are those of `Collection.build`, and training chooses `k` unless it is given. After `fit`,
    `collection_` is the collection: `collection_.save(path)` writes it for the command line and the server.
    """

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
        self.k, self.index = k, index
        super().__init__(
            learner,
            similarity=similarity,
            text_model=text_model,
            types=types,
            settings=settings,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any) -> Self:
        if self.k is not None and not (isinstance(self.k, numbers.Integral) and self.k >= 1):
            raise SimsearchError(f"k must be None or a whole number of at least 1, and cannot be {self.k!r}.")
        training = self._training(X, y)
        self._build(training, self.index)
        self.classes_: Array = np.unique(training["label"])
        return self

    def predict(self, X: Any) -> Array:
        """A class for each row. To abstain, use `collection_.classify`."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> Array:
        """Of shape (rows, classes_). The winner has the calibrated confidence, and the others share the rest."""
        queries = self._queries(X)
        ballot = self.collection_._ballot(queries, None, self.k)
        known = ballot.state.classes.tolist()
        if set(known) != set(self.classes_.tolist()):
            raise SimsearchError("The classes of collection_ were changed after fit. Use its classify, or fit again.")
        shares = ballot.shares()[:, [known.index(label) for label in self.classes_.tolist()]]
        return _probabilities(shares, ballot.decide(None).confidence)


class SimilarityTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Similarity):  # type: ignore[misc]
    """Maps rows to float32 vectors, learned so that rows of one class lie close.

    The parameters are those of `Collection.build`. After `fit`, `collection_` is the collection.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        self._build(self._training(X, y), "flat")  # it is not searched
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
        self.similarity, self.landmarks = similarity, landmarks
        self.types, self.settings, self.random_state = types, settings, random_state

    def _fit(self, training: dict[str, Any], task: str) -> None:
        if self.landmarks is not None:
            if "landmarks" in (self.settings or {}):
                raise SimsearchError("landmarks is given both as a parameter and in settings. Remove one.")
            training = training | {"settings": {**(self.settings or {}), "landmarks": self.landmarks}}
        self.model_ = modelling.fit(**training, task=task, similarity=self.similarity)

    def _scores(self, X: Any) -> Array:
        queries = self._queries(X)
        return self.model_._scores(queries)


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
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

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


def _has_words(X: Any) -> bool:
    """Whether the rows are dicts, or some cell is a string."""
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    if getattr(getattr(X, "dtype", None), "kind", "O") not in "OUT" or not hasattr(X, "__array__"):
        return False
    cells = np.asarray(X)
    kinds = (str, Mapping) if cells.ndim == 1 else str
    return cells.dtype.kind in "OUT" and any(isinstance(cell, kinds) for cell in cells.flat)


def _probabilities(shares: Array, confidence: Array) -> Array:
    """Give each row's top class its confidence, but at least enough to stay on top, and the rest by the vote."""
    count = shares.shape[1]
    if count == 1:
        return shares
    winner = np.arange(count) == shares.argmax(axis=1)[:, None]
    top = np.maximum(confidence, 1 / count + 1e-6)[:, None]
    voted, even = np.where(winner, 0, shares + _UNVOTED / count), (1 - top) / (count - 1)
    uneven = voted / voted.sum(axis=1, keepdims=True) * (1 - top) - even
    # Where the runner-up would pass the winner, the losers are evened out until it does not.
    room = 0.99 * (top - even)
    losers = even + uneven * room / np.maximum(uneven.max(axis=1, keepdims=True), room)
    return np.asarray(np.where(winner, top, losers))
