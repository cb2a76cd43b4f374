"""What is predicted. A task turns labels into targets for a rule, and a rule's scores into answers and measures."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from simsearch.arrays import Array, Features, factorize, objects
from simsearch.errors import SimsearchError, listed, unknown
from simsearch.serialization import storable
from simsearch.settings import setting
from simsearch.tables.table import Dataset

_MOST_CLASSES = 1000
_TOP = 10


@dataclass(frozen=True)
class Targets:
    """What scores should be, in shape (rows, outputs). Any score from `low` to `high` costs nothing."""

    values: Array
    low: Array | None = None
    high: Array | None = None

    def nearest(self, scores: Array) -> Array:
        """The costless scores that are closest to these."""
        return self.values if self.low is None else scores.clip(self.low, self.high)


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to learn from or to judge by. `truth` is the task's reading of the labels; `groups` are codes."""

    features: Features
    truth: Array
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Array) -> "Examples":
        return Examples(self.features[rows], self.truth[rows], None if self.groups is None else self.groups[rows])


@storable("classify")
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
        return np.array([places.get(label, places.get(str(label), -1)) for label in distinct])[codes]

    def targets(self, examples: Examples) -> Targets:
        own = examples.truth[:, None] == np.arange(len(self.classes))
        return Targets(np.where(own, 1.0, -1.0), np.where(own, 1, -np.inf), np.where(own, np.inf, -1))

    def decide(self, scores: Array) -> Array:
        return np.asarray(_typed(self.classes)[scores.argmax(axis=1)])

    def measures(self, scores: Array, examples: Examples) -> dict[str, float]:
        return {"accuracy": float(np.mean(scores.argmax(axis=1) == examples.truth))}

    def loss(self, scores: Array, examples: Examples) -> float:
        """The error rate, softened so that few rows can tell close candidates apart."""
        gaps = margins(scores, examples.truth)
        return float(np.mean(1 - np.tanh(gaps / (0.3 * np.median(np.abs(gaps)) or 1)))) / 2


@storable("regress")
@dataclass(frozen=True)
class Regress:
    """The score is the prediction."""

    name: ClassVar[str] = "regress"
    numeric: ClassVar[bool] = True
    measure: ClassVar[str] = "rmse"
    epsilon: float = setting(0.0, "errors up to this size, in the label's units, cost nothing", least=0)

    def fit(self, data: Dataset) -> Self:
        return self

    def truth(self, data: Dataset) -> Array:
        return _labels(data)

    def targets(self, examples: Examples) -> Targets:
        values = examples.truth[:, None]
        return Targets(values, values - self.epsilon, values + self.epsilon) if self.epsilon else Targets(values)

    def decide(self, scores: Array) -> Array:
        return scores[:, 0]

    def measures(self, scores: Array, examples: Examples) -> dict[str, float]:
        errors = scores[:, 0] - examples.truth
        return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}

    def loss(self, scores: Array, examples: Examples) -> float:
        return self.measures(scores, examples)["rmse"]


@storable("ordinal")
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
        from simsearch.tables import parse_number

        distinct, codes = factorize(_labels(data))
        places = {name.strip(): place for place, name in enumerate((self.order or "").split(","))}
        read = places.get if self.order else parse_number
        values = np.array([read(str(label)) for label in distinct], np.float64)[codes]
        if np.isnan(values).any():
            row = int(np.isnan(values).argmax())
            raise SimsearchError(
                f"{data.place(row)}: the label {distinct[codes[row]]!r} has no place in an order. Give numbers, or "
                f"name every level from lowest to highest with --set order=A,B,C. The labels are: {listed(distinct)}."
            )
        return values

    def targets(self, examples: Examples) -> Targets:
        steps, slack = np.searchsorted(self.levels, examples.truth)[:, None].astype(np.float64), 0.5 - self.margin
        top = len(self.levels) - 1
        return Targets(steps, np.where(steps > 0, steps - slack, -np.inf), np.where(steps < top, steps + slack, np.inf))

    def decide(self, scores: Array) -> Array:
        return _typed(self.classes)[self._steps(scores)]

    def measures(self, scores: Array, examples: Examples) -> dict[str, float]:
        errors = np.array(self.levels)[self._steps(scores)] - examples.truth
        return {"mae": float(np.abs(errors).mean()), "accuracy": float(np.mean(errors == 0))}

    def loss(self, scores: Array, examples: Examples) -> float:
        """The thresholds on the wrong side of the score, softened as a classifier's errors are."""
        thresholds = np.arange(len(self.levels) - 1) + 0.5
        sides = np.sign(np.searchsorted(self.levels, examples.truth)[:, None] - thresholds)
        return float(np.mean(np.sum(1 - np.tanh(sides * (scores - thresholds) / 0.15), axis=1))) / 2

    def _steps(self, scores: Array) -> Array:
        return np.asarray(np.rint(scores[:, 0]).clip(0, len(self.levels) - 1), np.intp)


@storable("rank")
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
            raise SimsearchError("Ranking needs to know which query each row answers. Name that column with --group.")
        grades = _labels(data)
        if (wrong := (grades < 0) | (grades > 100)).any():
            row = int(wrong.argmax())
            raise SimsearchError(
                f"{data.place(row)}: the label {grades[row]:g} is not a grade of relevance. Give 0 (none) to 100."
            )
        return np.asarray(2**grades - 1)

    def targets(self, examples: Examples) -> Targets:
        ideal = _dcg(examples.truth, examples)[examples.groups]
        return Targets((examples.truth / np.where(ideal > 0, ideal, 1))[:, None])

    def decide(self, scores: Array) -> Array:
        return scores[:, 0]

    def measures(self, scores: Array, examples: Examples) -> dict[str, float]:
        """The mean over the groups that have a relevant row; 0 if none has."""
        found, ideal = _dcg(scores[:, 0], examples), _dcg(examples.truth, examples)
        return {self.measure: float(np.mean(found[ideal > 0] / ideal[ideal > 0])) if ideal.any() else 0.0}

    def loss(self, scores: Array, examples: Examples) -> float:
        return 1 - self.measures(scores, examples)[self.measure]


Task: TypeAlias = Classify | Regress | Ordinal | Rank
TASKS: dict[str, type[Task]] = {"classify": Classify, "regress": Regress, "ordinal": Ordinal, "rank": Rank}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name]


def examples_of(task: Task, data: Dataset, features: Features) -> Examples:
    return Examples(features, task.truth(data), None if data.groups is None else factorize(data.groups)[1])


def margins(scores: Array, truth: Array) -> Array:
    """How far each row's own class leads the best other."""
    own = truth[:, None] == np.arange(scores.shape[1])
    return np.asarray(scores[own] - np.where(own, -np.inf, scores).max(axis=1))


def _dcg(scores: Array, examples: Examples) -> Array:
    """Each group's discounted gain over its top rows by score. Ties count against."""
    gains, groups = examples.truth, np.asarray(examples.groups)
    order = np.lexsort((gains, -scores, groups))
    groups = groups[order]
    places = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return np.bincount(groups, gains[order] * (places < _TOP) / np.log2(places + 2))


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
            "Use --task regress for a quantity, or build a collection and classify with that."
        )
    return tuple(classes)


def _typed(labels: tuple[Any, ...]) -> Array:
    """A plain array if the labels are numbers or booleans of one type, else objects."""
    kinds = set(map(type, labels))
    return np.array(labels) if len(kinds) == 1 and str not in kinds else objects(labels)
