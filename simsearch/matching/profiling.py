"""Settles, from the rows alone, how the pair scorer compares each column and how much of a row it is."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from simsearch.encoders import View, fit_view
from simsearch.errors import SimsearchError, listed, option, unknown
from simsearch.matching import cell_grams
from simsearch.matching.cell_grams import Rarity, Vocabulary
from simsearch.matching.comparers import (
    Comparer,
    DistanceComparer,
    PluginComparer,
    Points,
    TextComparer,
    Texts,
)
from simsearch.matching.profiles import Profile, Profiler
from simsearch.model.trained import Options
from simsearch.numeric.arrays import Array
from simsearch.protocols import Similarity
from simsearch.registry.lookup import registry
from simsearch.similarities.calls import adapt
from simsearch.similarities.served import servable
from simsearch.tables import Schema, Table
from simsearch.tables.schema.inference import is_named

PROFILED_ROWS = 20_000

_RANDOM_PAIRS = 20_000
_RANDOM_PAIRS_FOR_PLUGINS = 500  # theirs may be slow
_MOST_SEPARATE_NUMBERS = 8  # more are compared as one point, since they seldom vary independently
_MEASURED_NEIGHBORS = 10
_CHANCE_NEIGHBORS = 2.0  # points are alike only if they are closer than so many others are
_CHANCE_NEIGHBORS_ALONE = 0.1  # where no other column can tell those neighbours apart
_LEAST_MEASURED_SHARE = 0.002
_LEAST_REACH_OF_A_PLACE = 1.8e-5  # 200 m, since two sources may put one door that far apart
_WEIGHT_OF_A_NUMBER = 0.2  # at most, against the weightiest text; a place or an embedding has 1
_WORDS_OF_A_TITLE = 10  # longer cells are prose, which each source words in its own way
_DEGREES = ((re.compile("lat|latitude"), 90), (re.compile("lon|lng|long|longitude"), 360))


def fit_profiler(table: Table, schema: Schema, options: Options, view: View | None = None) -> Profiler:
    """From a sample of a collection's rows. `view` is its ranker's."""
    comparers = tuple(_comparers(table, schema, options, view))
    unseen = Rarity.of(np.zeros(0), len(table))
    profile = Profile(Profiler(comparers, np.zeros(0), np.zeros(0), Vocabulary(unseen, unseen, unseen)), table)
    rows = np.unique(profile.originals)  # or a row pasted many times would make its own cells common
    cells = np.concatenate([column.buckets[rows][column.present[rows]] for column in profile.columns])
    seen = (profile.marks.trigrams[rows].indices, profile.marks.words[rows].indices, cells)
    vocabulary = Vocabulary(*(Rarity.of(buckets, len(rows)) for buckets in seen))
    masses, novelties = _masses(profile, vocabulary.trigrams.idf)
    weights = masses * novelties / (masses @ novelties)
    titles = [min(_words_a_cell(column) / _WORDS_OF_A_TITLE, 1) for column in profile.texts]
    return Profiler(comparers, weights, novelties, vocabulary, float(weights[profile.profiler.by_text] @ titles))


def _words_a_cell(column: Texts) -> float:
    return float(np.diff(column.marks.words.indptr)[column.codes].sum() / max(column.present.sum(), 1))


def _masses(profile: Profile, idf: Array) -> tuple[Array, Array]:
    """For each comparer: (what a usual cell adds to the cosine of its row, its share of that after repeats)."""
    shares = profile.counts(0).power(-1)
    masses = np.full(len(profile.columns), np.inf)
    novelties = np.ones(len(masses))
    numeric = np.array([isinstance(each, Points) and each.points.shape[1] == 1 for each in profile.columns])
    for place, column in zip(np.flatnonzero(profile.profiler.by_text), profile.texts, strict=True):
        own = cell_grams.weighted(column.marks.trigrams[column.codes], idf**2)
        length = np.sqrt(cell_grams.row_sums(own)).sum() / max(column.present.sum(), 1)
        masses[place] = (length * _WORDS_OF_A_TITLE / max(_words_a_cell(column), _WORDS_OF_A_TITLE)) ** 2 + 1e-6
        novelties[place] = (own.multiply(shares).sum() + 1) / (own.sum() + 1)
        numeric[place] = column.cells.dtype != object or 2 * sum(map(str.isdigit, column.distinct)) > len(
            column.distinct
        )
    heaviest = max(masses[np.isfinite(masses) & ~numeric], default=np.min(masses, initial=1.0))
    return np.minimum(masses, heaviest * np.where(numeric, _WEIGHT_OF_A_NUMBER, 1)), novelties


def _comparers(table: Table, schema: Schema, options: Options, view: View | None) -> list[Comparer]:
    """One for each feature, by its type, and those that the user adds."""
    comparers: list[Comparer] = []
    plain = list(schema.features)
    for part in getattr(view, "parts", ()):
        # A picture is known by its encoding, and not by the spelling of its path. A text is known by its spelling.
        named = ",".join(part.columns) in options.encoders
        if not part.sparse and (named or (part.costly and options.text_model is None)):
            comparers.append(DistanceComparer(listed(part.columns, 4), part.columns, encoded=part))
            plain = [name for name in plain if name not in part.columns]
    numbers = [name for name in plain if schema.types[name] == "number"]
    if place := _place_among(numbers, table):
        comparers.append(DistanceComparer(listed(place), place, place=True))
        plain = [name for name in plain if name not in place]
        numbers = [name for name in numbers if name not in place]
    if numbers and (len(numbers) == len(plain) or len(numbers) > _MOST_SEPARATE_NUMBERS):
        comparers.append(DistanceComparer(listed(numbers, 4), tuple(numbers)))
        plain = [name for name in plain if name not in numbers]
    for name in plain:
        kind = schema.types[name]
        if kind == "sparse":
            comparers.append(_by_plugin(name, registry().load("similarity", "cosine")(), table, schema))
        elif kind == "vector" or (kind == "number" and np.any(table.column(name) % 1 > 0)):
            comparers.append(DistanceComparer(name, (name,)))
        else:
            comparers.append(TextComparer(name))
    for name, similarity in named_similarities(options.compare, schema).items():
        comparers.append(_by_plugin(name, similarity, table, schema))
    neighbors = _CHANCE_NEIGHBORS_ALONE if len(comparers) == 1 else _CHANCE_NEIGHBORS
    return [_by_distance(each, table, neighbors) if isinstance(each, DistanceComparer) else each for each in comparers]


def _place_among(numbers: list[str], table: Table) -> tuple[str, ...]:
    """The first latitude and longitude, if there are both."""
    found = []
    for pattern, most in _DEGREES:
        named = [name for name in numbers if is_named(name, pattern)]
        found += [name for name in named if not np.any(np.abs(table.column(name)) > most)][:1]
    return tuple(found) if len(set(found)) == len(_DEGREES) else ()


def random_pairs(rows: int, count: int = _RANDOM_PAIRS) -> tuple[Array, Array]:
    """Of two different rows: all that there are, or so many."""
    if rows * (rows - 1) // 2 <= count:
        return np.triu_indices(rows, 1)
    rng = np.random.default_rng(0)
    first = rng.integers(rows, size=count)
    return first, (first + rng.integers(1, rows, size=count)) % rows


def named_similarities(compare: Mapping[str, str], schema: Schema) -> dict[str, Similarity]:
    """What `--compare` names, by column. A build calls this early, to refuse a misspelt name."""
    for key in compare:
        for column in _columns_in(key, schema):
            if column not in schema.features:
                raise unknown("feature column to compare named", column, schema.features)
    return {key: registry().load("similarity", name)() for key, name in compare.items()}


def _columns_in(key: str, schema: Schema) -> tuple[str, ...]:
    if key in schema.types:
        return (key,)
    return tuple(name.strip() for name in key.split(","))


def _usual(values: Array, otherwise: float, share: float = 0.5) -> float:
    values = values[~np.isnan(values)]
    return float(np.quantile(values, share)) if len(values) else otherwise


def _by_distance(comparer: DistanceComparer, table: Table, neighbors: float) -> DistanceComparer:
    """Scaled so that a row has so many `neighbors` within its reach by chance."""
    first, second = random_pairs(len(table))
    if len(comparer.columns) > 1 and not comparer.place and comparer.encoded is None:  # each has its own unit
        gaps = (np.abs(numbers[first] - numbers[second]) for numbers in table.matrix(comparer.columns).T)
        comparer = replace(comparer, scales=np.array([_usual(own[own > 0], 1.0) for own in gaps]))
    column = comparer.read(table)
    distances = column.distances(first, second)
    wanted = min(neighbors / len(table), 0.5)
    # Among the very nearest pairs are the duplicates. But the share of pairs within r grows as r^dimension.
    share = min(max(wanted, _MEASURED_NEIGHBORS / len(table), _LEAST_MEASURED_SHARE), 0.5)
    near, farther = (_usual(distances[distances > 0], 1.0, each) for each in (share, 2 * share))
    reach = near * (wanted / share) ** np.clip(math.log2(farther / near), 1 / column.points.shape[1], 1)
    if column.is_embedding:  # among a few pictures, even the nearest are far apart
        sizes = np.sqrt(np.mean((column.points / comparer.scales) ** 2, axis=1))
        reach = min(near, _usual(sizes[sizes > 0], near) / 2)
    return replace(comparer, scales=comparer.scales * max(reach, _LEAST_REACH_OF_A_PLACE * comparer.place))


def _by_plugin(name: str, similarity: Similarity, table: Table, schema: Schema) -> PluginComparer:
    columns = _columns_in(name, schema)
    view = None
    if similarity.accepts == "vector":
        view = fit_view(table, replace(schema, features=columns), similarity)
    elif any(schema.types[column] in ("vector", "sparse") for column in columns):
        advice = option("--compare", {name: "cosine"})
        raise SimsearchError(f"{name!r} holds vectors, which that similarity cannot compare. Try {advice}.")
    comparer = PluginComparer(name, columns, similarity, view)
    inputs = comparer.inputs(table)
    comparer = replace(comparer, similarity=servable(adapt(similarity, inputs), inputs, 0))

    column = comparer.read(table)
    first, second = random_pairs(len(table), _RANDOM_PAIRS_FOR_PLUGINS)
    scores = column.scores(first, second)
    identical = _usual(column.scores(first, first), 1.0)
    return replace(comparer, unrelated=_usual(scores[scores < identical], identical - 1), identical=identical)
