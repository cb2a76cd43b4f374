"""Whether a label is a class, a set of tags or a quantity."""

from dataclasses import replace

import numpy as np

from simsearch import progress
from simsearch.answers.classes import Classes
from simsearch.answers.kind import LabelKind
from simsearch.answers.labels import tags_in
from simsearch.answers.quantity import Quantity
from simsearch.answers.tags import Tags
from simsearch.errors import SimsearchError, option
from simsearch.learners.supervision import Supervision
from simsearch.model.trained import Options
from simsearch.numeric.arrays import Array, factorize
from simsearch.tables import Dataset, quantities
from simsearch.tables.values import lists

_MOSTLY = 0.5
_MIN_QUANTITIES = 10  # fewer distinct numbers are as likely to be grades or versions
_MANY_VALUES = 100  # prices repeat in a large table, but no one has this many classes named by fractions


def settle_task(options: Options, dataset: Dataset) -> tuple[Options, Dataset]:
    """The options with their label kind, which is inferred if none was given, and the labels read to suit it."""
    if dataset.labels is None:
        if options.label_kind is not Classes:
            raise SimsearchError(f"{option('--task', options.task)} needs labels. Name them with {option('--label')}.")
        return options, dataset
    if options.task is not None:
        return options, dataset
    kind = _infer(dataset.labels)
    if kind is Classes:  # left open, so that a retrain can take lists that are added later for tags
        return options, dataset
    if kind.numeric:
        labels = quantity_labels(dataset.labels)
        dataset = replace(dataset, labels=labels, schema=replace(dataset.schema, numeric_label=True))
    else:
        dataset = _expecting_bars(dataset)
    return replace(options, task=kind.name), dataset


def _expecting_bars(dataset: Dataset) -> Dataset:
    """Tags that came as lists may later come from a CSV file as a|b, unless a tag itself has a bar."""
    assert dataset.labels is not None
    schema = dataset.schema
    column = schema.label_column or ""
    if schema.spellings.get(column, lists.BRACKETS) != lists.BRACKETS:
        return dataset
    if any("|" in str(tag) for label in set(dataset.labels) for tag in tags_in(label)):
        return dataset
    return replace(dataset, schema=replace(schema, spellings={**schema.spellings, column: lists.ONLY_BARS}))


def quantity_labels(labels: Array) -> Array:
    """The labels as Python floats, with None where there is none."""
    values = quantities(labels)
    converted = values.astype(object)
    converted[np.isnan(values)] = None
    return converted


def with_task(options: Options, known: Supervision) -> Options:
    """Where the label kind was left open, lists of labels become tags at the next training."""
    if options.task is None and known.labels.several:
        return replace(options, task=Tags.name)
    return options


def _infer(labels: Array) -> type[LabelKind]:
    distinct, codes = factorize(labels)
    given = np.array([label is not None for label in distinct], bool)
    count = int(given[codes].sum())
    distinct = distinct[given]
    override = f"{option('--task', 'classify')} reads"
    if any(isinstance(label, tuple) for label in distinct):
        progress.note(f"The labels are lists, so they are tags, each decided on its own. {override} a list as a class.")
        return Tags
    if _are_joined_tags(distinct):
        progress.note(f"Each label is read as one class. If | parts several tags, give {option('--task', 'tags')}.")
    if len(distinct) < _MIN_QUANTITIES or (numbers := _as_numbers(distinct)) is None:
        return Classes
    mostly_distinct = len(distinct) > _MOSTLY * count
    fractional = (numbers % 1 != 0).mean() >= _MOSTLY
    if fractional and (mostly_distinct or len(distinct) > _MANY_VALUES):
        progress.note(f"The labels are many fractional numbers, so they are a quantity. {override} them as classes.")
        return Quantity
    if fractional or mostly_distinct or len(distinct) > _MANY_VALUES:
        progress.note(
            f"The labels are read as {len(distinct):,} classes. "
            f"If they are a quantity, such as a price, give {option('--task', 'regress')}."
        )
    return Classes


def _are_joined_tags(distinct: Array) -> bool:
    return sum(isinstance(label, str) and "|" in label for label in distinct) > 1


def _as_numbers(distinct: Array) -> Array | None:
    try:
        quantities(distinct[:_MIN_QUANTITIES])  # most labels are words, and this shows it at once
        numbers = quantities(distinct)
    except SimsearchError:
        return None
    return np.asarray(numbers[~np.isnan(numbers)]) if not np.isnan(numbers).all() else None
