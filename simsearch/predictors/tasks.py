"""The label kinds that `--task` names.

Each turns labels into targets for a method, and a method's scores into answers and measures.
Estimators saved with joblib name these classes by this module's path.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from simsearch.errors import SimsearchError, listed, option
from simsearch.numeric.arrays import Array, factorize, not_none, objects
from simsearch.registry.settings import setting
from simsearch.tables.table import Dataset
from simsearch.tables.values.numerals import parse_number
from simsearch.tables.values.respelling import known_spelling
from simsearch.training.relevance import dcg

_MOST_CLASSES = 1000  # each is a column of the targets, for every row
_TOP = 10  # the ranks that NDCG counts
_HIGHEST_GRADE = 100  # the gain 2^grade must fit in float32

# A loss counts errors softly, so that few held-out rows can tell close candidates apart.
_CLASS_SOFTNESS = 0.3  # of the median margin
_LEVEL_SOFTNESS = 0.15  # of the gap between two levels


@dataclass(frozen=True)
class Targets:
    """What scores should be, in shape (rows, outputs). Any score from `low` to `high` has no loss."""

    values: Array
    low: Array | None = None
    high: Array | None = None

    def nearest(self, scores: Array) -> Array:
        """The closest scores that have no loss."""
        if self.low is None:
            return self.values
        return scores.clip(self.low, self.high)


@dataclass(frozen=True, eq=False)
class Classify:
    """One score for each class; the highest wins."""

    name: ClassVar[str] = "classify"
    numeric: ClassVar[bool] = False
    measure: ClassVar[str] = "accuracy"
    classes: tuple[Any, ...] = ()

    def fit(self, data: Dataset) -> Self:
        return replace(self, classes=_distinct(data))

    def truth(self, data: Dataset) -> Array:
        """Each row's class number, or -1 for a class that training did not see."""
        # A file spells as text the labels that Python gave as numbers.
        places = {str(label): place for place, label in enumerate(self.classes)}
        places |= {label: place for place, label in enumerate(self.classes)}
        distinct, codes = factorize(_labels(data))
        keys = (label if label in places else known_spelling(str(label), places) for label in distinct)
        return np.array([places.get(key, -1) for key in keys])[codes]

    def targets(self, truth: Array, groups: Array) -> Targets:
        own = truth[:, None] == np.arange(len(self.classes))
        low = np.where(own, 1, -np.inf)
        high = np.where(own, np.inf, -1)
        return Targets(np.where(own, 1.0, -1.0), low, high)

    def decide(self, scores: Array) -> Array:
        return np.asarray(_typed(self.classes)[scores.argmax(axis=1)])

    def measures(self, scores: Array, truth: Array, groups: Array) -> dict[str, float]:
        return {"accuracy": float(np.mean(scores.argmax(axis=1) == truth))}

    def loss(self, scores: Array, truth: Array, groups: Array) -> float:
        """The error rate, softened."""
        gaps = margins(scores, truth)
        softness = _CLASS_SOFTNESS * np.median(np.abs(gaps)) or 1
        return float(np.mean(1 - np.tanh(gaps / softness))) / 2


@dataclass(frozen=True)
class Regress:
    """The score is the prediction."""

    name: ClassVar[str] = "regress"
    numeric: ClassVar[bool] = True
    measure: ClassVar[str] = "rmse"
    epsilon: float = setting(0.0, "errors up to this size, in the label's units, cost nothing", least=0)
    far_labels: Literal["keep"] | None = setting(None, "keep: over 1% of labels far from the rest are real, not codes")

    def fit(self, data: Dataset) -> Self:
        return self

    def truth(self, data: Dataset) -> Array:
        return _labels(data)

    def targets(self, truth: Array, groups: Array) -> Targets:
        values = truth[:, None]
        if not self.epsilon:
            return Targets(values)
        return Targets(values, values - self.epsilon, values + self.epsilon)

    def decide(self, scores: Array) -> Array:
        return scores[:, 0]

    def measures(self, scores: Array, truth: Array, groups: Array) -> dict[str, float]:
        errors = scores[:, 0] - truth
        return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}

    def loss(self, scores: Array, truth: Array, groups: Array) -> float:
        return self.measures(scores, truth, groups)["rmse"]


@dataclass(frozen=True, eq=False)
class Ordinal:
    """One score, cut into levels 0, 1, 2, … by thresholds halfway between them."""

    name: ClassVar[str] = "ordinal"
    numeric: ClassVar[bool] = False
    measure: ClassVar[str] = "mae"
    margin: float = setting(
        0.5, "how far inside its thresholds a score should lie; they are 1 apart", above=0, most=0.5
    )
    order: str | None = setting(None, "the levels from lowest to highest, such as low,medium,high")
    classes: tuple[Any, ...] = ()
    levels: tuple[float, ...] = ()

    def fit(self, data: Dataset) -> Self:
        _distinct(data)
        levels, rows = np.unique(self.truth(data), return_index=True)
        return replace(self, classes=tuple(_labels(data)[rows]), levels=tuple(levels))

    def truth(self, data: Dataset) -> Array:
        """Each label as a number: itself, or its place in `order`."""
        distinct, codes = factorize(_labels(data))
        places = {name.strip(): place for place, name in enumerate((self.order or "").split(","))}
        read = places.get if self.order else parse_number
        values = np.array([read(str(label)) for label in distinct], np.float64)[codes]
        if np.isnan(values).any():
            row = int(np.isnan(values).argmax())
            advice = option("--set", {"order": "A,B,C"})
            raise SimsearchError(
                f"{data.place(row)}: the label {distinct[codes[row]]!r} has no place in an order. Give numbers, or "
                f"name every level from lowest to highest with {advice}. The labels are: {listed(distinct)}."
            )
        return values

    def targets(self, truth: Array, groups: Array) -> Targets:
        steps = np.searchsorted(self.levels, truth)[:, None].astype(np.float64)
        slack = 0.5 - self.margin
        low = np.where(steps > 0, steps - slack, -np.inf)
        high = np.where(steps < len(self.levels) - 1, steps + slack, np.inf)
        return Targets(steps, low, high)

    def decide(self, scores: Array) -> Array:
        return _typed(self.classes)[self._steps(scores)]

    def measures(self, scores: Array, truth: Array, groups: Array) -> dict[str, float]:
        errors = np.array(self.levels)[self._steps(scores)] - truth
        return {"mae": float(np.abs(errors).mean()), "accuracy": float(np.mean(errors == 0))}

    def loss(self, scores: Array, truth: Array, groups: Array) -> float:
        """The thresholds on the wrong side of the score, softened."""
        thresholds = np.arange(len(self.levels) - 1) + 0.5
        sides = np.sign(np.searchsorted(self.levels, truth)[:, None] - thresholds)
        wrong = 1 - np.tanh(sides * (scores - thresholds) / _LEVEL_SOFTNESS)
        return float(wrong.sum(axis=1).mean()) / 2

    def _steps(self, scores: Array) -> Array:
        return np.asarray(np.rint(scores[:, 0]).clip(0, len(self.levels) - 1), np.intp)


@dataclass(frozen=True)
class Rank:
    """A score that orders the rows of each group. It is fitted to the gains 2^label − 1 over the group's ideal DCG."""

    name: ClassVar[str] = "rank"
    numeric: ClassVar[bool] = True
    measure: ClassVar[str] = f"ndcg@{_TOP}"

    def fit(self, data: Dataset) -> Self:
        if not self.truth(data).any():
            raise SimsearchError("Every label is 0, so nothing is relevant. Grade the relevant rows 1 or more.")
        return self

    def truth(self, data: Dataset) -> Array:
        if data.groups is None:
            raise SimsearchError(
                f"Ranking needs to know which query each row answers. Name that column with {option('--group')}."
            )
        ungrouped = np.flatnonzero(~not_none(data.groups))
        if len(ungrouped):
            raise SimsearchError(
                f"{data.place(int(ungrouped[0]))}: the group is empty. Name the row's query, or remove the row."
            )
        grades = _labels(data)
        wrong = (grades < 0) | (grades > _HIGHEST_GRADE)
        if wrong.any():
            row = int(wrong.argmax())
            raise SimsearchError(
                f"{data.place(row)}: the label {grades[row]:g} is not a grade of relevance. "
                f"Give 0 (none) to {_HIGHEST_GRADE}."
            )
        return np.asarray(2**grades - 1)

    def targets(self, truth: Array, groups: Array) -> Targets:
        ideal = dcg(truth, truth, groups, _TOP)[groups]
        return Targets((truth / np.where(ideal > 0, ideal, 1))[:, None])

    def decide(self, scores: Array) -> Array:
        return scores[:, 0]

    def measures(self, scores: Array, truth: Array, groups: Array) -> dict[str, float]:
        """The mean over the groups that have a relevant row; 0 if none has."""
        found = dcg(truth, scores[:, 0], groups, _TOP)
        ideal = dcg(truth, truth, groups, _TOP)
        ratios = found[ideal > 0] / ideal[ideal > 0]
        return {self.measure: float(ratios.mean()) if len(ratios) else 0.0}

    def loss(self, scores: Array, truth: Array, groups: Array) -> float:
        return 1 - self.measures(scores, truth, groups)[self.measure]


LabelKind: TypeAlias = Classify | Regress | Ordinal | Rank
LABEL_KINDS: dict[str, type[LabelKind]] = {"classify": Classify, "regress": Regress, "ordinal": Ordinal, "rank": Rank}


def margins(scores: Array, truth: Array) -> Array:
    """How far each row's own class leads the best other."""
    own = truth[:, None] == np.arange(scores.shape[1])
    return np.asarray(scores[own] - np.where(own, -np.inf, scores).max(axis=1))


def _labels(data: Dataset) -> Array:
    """The labels, which must be one to a row."""
    if data.labels is None:
        column = data.schema.label_column or "label"
        raise SimsearchError(f"The rows have no labels. Add the column {column!r}, or name another as the label.")
    if data.labels.dtype == object:
        distinct, codes = factorize(data.labels)
        for code, label in enumerate(distinct):
            if label is None or isinstance(label, tuple):
                found = "no label" if label is None else "a list of labels"
                place = data.place(int((codes == code).argmax()))
                raise SimsearchError(f"{place}: the row has {found}. Give it exactly one, or remove it.")
    return data.labels


def _distinct(data: Dataset) -> tuple[Any, ...]:
    """The classes, sorted as scikit-learn sorts them."""
    classes = sorted(set(_labels(data)), key=lambda label: (isinstance(label, str), label))
    if len(classes) < 2:
        raise SimsearchError(f"The labels have only one class, {classes[0]!r}. Give rows of at least two.")
    if len(classes) > _MOST_CLASSES:
        raise SimsearchError(
            f"The labels have {len(classes):,} classes, and fit takes at most {_MOST_CLASSES:,}. "
            f"Use {option('--task', 'regress')} for a quantity, or build a collection and classify with that."
        )
    return tuple(classes)


def _typed(labels: tuple[Any, ...]) -> Array:
    """A plain array if the labels are numbers or booleans of one type, else objects."""
    types = set(map(type, labels))
    if len(types) == 1 and str not in types:
        return np.array(labels)
    return objects(labels)
