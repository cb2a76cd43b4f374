"""Settles, from the rows alone, how the pair scorer compares each column and how much agreement on it says."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from simsearch import progress
from simsearch.encoders import View, fit_view
from simsearch.encoders.views import EncodedColumns
from simsearch.errors import SimsearchError, listed, option, unknown, warn
from simsearch.matching import cell_grams
from simsearch.matching.blocking import GLANCE, candidate_pairs
from simsearch.matching.comparers import Comparer, DistanceComparer, PluginComparer, ReadColumn, TextComparer, Texts
from simsearch.matching.profiles import Profile, Profiler, Rarity
from simsearch.model.trained import Options
from simsearch.numeric.arrays import Array, Features
from simsearch.protocols import Similarity
from simsearch.registry.lookup import registry
from simsearch.similarities.calls import adapt
from simsearch.similarities.served import servable
from simsearch.tables import Schema, Table

PROFILED_ROWS = 20_000

_MOST_WEIGHT = 10.0  # so that no one column can outvote all the others
_LEAST_WEIGHT = 0.1
_UNSEEN_REPEATS = 0.1  # how often a cell that no other row has is taken to come again
_COMMON_REPEATS = 10  # fewer rows with one cell may well be one thing's copies
_WORDS_OF_A_TITLE = 8  # longer cells are prose, which each source words in its own way
_LEAST_CODE = 1000  # whole numbers of four digits or more are mostly postcodes, phones and years
_MOST_SEPARATE_QUANTITIES = 3  # more are compared as one point, since they seldom vary independently
_REACH = 2 / 3  # of the usual distance; rows farther apart have the closeness 0
_AGREEMENT = 0.8  # the closeness from which two cells are said to agree
_RANDOM_PAIRS = 5000
_RANDOM_PAIRS_FOR_PLUGINS = 500  # theirs may be slow
_MOST_SHARED_IF_SWAPPABLE = 0.4  # of the rows; "from" and "to" share more words, and their order has a meaning

# Where points crowd, the nearest are neighbours and not copies, so the reach is shorter.
_CHANCE_NEIGHBORS = 0.02  # for each item, within the distance that makes a match
_DECISIVE_CLOSENESS = 0.75  # about what makes a match, if there is no other column
_NEAR_SHARE = 0.02
_FARTHER_SHARE = 0.1

# A column is noise if it hardly ever agrees in pairs that agree on most of the row.
_FEWEST_COLUMNS_FOR_NOISE = 3
_SURE_SHARE_OF_WEIGHT = 0.55
_FEWEST_SURE_PAIRS = 10
_MOST_AGREEMENT_OF_NOISE = 0.03

# Records of one thing are more alike than all but this share of random pairs, or than all but a few other items.
_RAREST_SHARE = 0.005
_FEW_ITEMS = 3
_PLAUSIBLE_LOG_ODDS = -3.0
_FEWEST_TO_TELL_KIND = 10


def fit_profiler(table: Table, schema: Schema, options: Options, items: int, view: View | None = None) -> Profiler:
    """From a sample of a collection's `items` rows. `view` is its ranker's."""
    comparers = _comparers(table, schema, options, items, view)
    unknown_rarity = Rarity(np.zeros(0, np.int32), np.zeros(0, np.int32), len(table))
    profile = Profile(Profiler(tuple(comparers), unknown_rarity, unknown_rarity, items), table)
    weighed = [_weighed(column) if isinstance(column, Texts) else column.comparer for column in profile.columns]
    sharing = Counter(comparer.name for comparer in weighed)
    weighed = [_with_share(comparer, 1 / sharing[comparer.name]) for comparer in weighed]
    profiler = Profiler(tuple(weighed), _rarity(profile.trigrams), _rarity(profile.words), items, _swappable(profile))
    return _without_noise(Profile(profiler, table))


def _comparers(table: Table, schema: Schema, options: Options, items: int, view: View | None) -> list[Comparer]:
    """One for each feature, by its type, and those that the user adds."""
    comparers: list[Comparer] = []
    plain = list(schema.features)
    for part in getattr(view, "parts", ()):
        # A picture is known by its encoding, and not by the spelling of its path. A text is known by its spelling.
        named = ",".join(part.columns) in options.encoders
        if not part.sparse and (named or (part.costly and options.text_model is None)):
            comparers.append(_by_distance(part.columns, table, items, part))
            plain = [name for name in plain if name not in part.columns]
    quantities = []
    for name in plain:
        if schema.types[name] == "vector":
            comparers.append(_by_distance((name,), table, items))
        elif schema.types[name] == "sparse":
            comparers.append(_by_plugin(name, registry().load("similarity", "cosine")(), table, schema))
        elif schema.types[name] == "number" and not _holds_codes(table.column(name)):
            quantities.append(name)
        else:
            comparers.append(TextComparer(name))
    has_text = any(schema.types[name] == "text" for name in plain)
    if has_text and len(quantities) <= _MOST_SEPARATE_QUANTITIES:
        comparers += [_by_distance((name,), table, items, decisive=False) for name in quantities]
    elif quantities:
        comparers.append(_by_distance(tuple(quantities), table, items))
    for name, similarity in named_similarities(options.compare, schema).items():
        comparers.append(_by_plugin(name, similarity, table, schema))
    return comparers


def join_kinds(profile: Profile, first: Array, second: Array, unrelated: Profile) -> bool:
    """Whether some pairs that are called similar are things of one kind, and not records of one thing.

    `unrelated` is a profile of random items.
    """
    if len(first) < _FEWEST_TO_TELL_KIND:
        return False
    if np.median(profile.evidence(first, second).sum(axis=1)) > _PLAUSIBLE_LOG_ODDS:
        return False
    by_chance = unrelated.likeness(*random_pairs(len(unrelated.table), _RANDOM_PAIRS))
    share = np.mean(by_chance >= np.median(profile.likeness(first, second)))
    return bool(share > max(_RAREST_SHARE, _FEW_ITEMS / profile.profiler.items))


def random_pairs(rows: int, count: int) -> tuple[Array, Array]:
    """Of two different rows, if there are two."""
    rng = np.random.default_rng(0)
    first = rng.integers(rows, size=count)
    return first, (first + rng.integers(1, max(rows, 2), size=count)) % rows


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


def _holds_codes(numbers: Array) -> bool:
    numbers = numbers[~np.isnan(numbers)]
    return len(numbers) > 0 and bool((numbers == np.rint(numbers)).all() and np.median(numbers) >= _LEAST_CODE)


def _rarity(marks: Features) -> Rarity:
    counts = np.bincount(marks.indices, minlength=cell_grams.BUCKETS)
    buckets = np.flatnonzero(counts > 1)
    return Rarity(buckets.astype(np.int32), counts[buckets].astype(np.int32), marks.shape[0])


def _weighed(column: Texts) -> TextComparer:
    """Agreement on a cell says as much as that cell is rare."""
    repeats = np.bincount(column.codes) * (column.lengths > 0)
    if not repeats.any():
        return replace(column.comparer, weight=_LEAST_WEIGHT)
    surprise = np.log(repeats.sum() / np.maximum(repeats - 1, _UNSEEN_REPEATS))
    weight = float(np.clip(np.average(surprise, weights=repeats), _LEAST_WEIGHT, _MOST_WEIGHT))
    common = np.flatnonzero((repeats >= _COMMON_REPEATS) & (surprise < weight))
    common_weights = dict(zip(column.distinct[common], surprise[common].tolist(), strict=True))
    words = float(np.average(np.diff(column.words.indptr), weights=repeats))
    strictness = (_WORDS_OF_A_TITLE / max(words, _WORDS_OF_A_TITLE)) ** 2
    return TextComparer(column.comparer.name, weight, common_weights, strictness)


def _swappable(profile: Profile) -> tuple[tuple[int, int], ...]:
    """Neighbours among the columns that mostly hold one word, unless they hold much the same words."""
    names: dict[int, Counter[str]] = {}
    for place, column in enumerate(profile.columns):
        if isinstance(column, Texts):
            words = Counter(filter(str.isalpha, column.distinct[column.codes]))
            if words.total() > len(column.codes) / 2:
                names[place] = words
    most_shared = _MOST_SHARED_IF_SWAPPABLE * len(profile.table)
    neighbors = itertools.pairwise(names)
    return tuple((one, other) for one, other in neighbors if (names[one] & names[other]).total() < most_shared)


def _with_share(comparer: Comparer, share: float) -> Comparer:
    """The comparers of one column split its say between them."""
    comparer = replace(comparer, weight=comparer.weight * share)
    if isinstance(comparer, TextComparer):
        return replace(comparer, common={text: weight * share for text, weight in comparer.common.items()})
    return comparer


def _weight_of(random_closeness: Array, rows: int) -> float:
    present = int(np.count_nonzero(~np.isnan(random_closeness)))
    chance = int(np.count_nonzero(random_closeness > _AGREEMENT)) / max(present, 1)
    chance = max(chance, _UNSEEN_REPEATS / max(min(present, rows), 1))
    return float(np.clip(-math.log(chance), _LEAST_WEIGHT, _MOST_WEIGHT))


def _usual(values: Array, otherwise: float) -> float:
    values = values[~np.isnan(values)]
    return float(np.median(values)) if len(values) else otherwise


def _by_distance(
    columns: tuple[str, ...], table: Table, items: int, encoded: EncodedColumns | None = None, *, decisive: bool = True
) -> DistanceComparer:
    """A price beside a title is not `decisive`: it is a hint, for which a rough agreement will do."""
    comparer = DistanceComparer(listed(columns, 4), columns, np.ones(1), encoded=encoded)
    pairs = random_pairs(len(table), _RANDOM_PAIRS)
    unused_idf = np.zeros(0)
    if len(columns) > 1 and encoded is None:  # each has its own unit
        points = table.matrix(columns)
        gaps = np.abs(points[pairs[0]] - points[pairs[1]])
        comparer = replace(comparer, scales=np.array([_usual(own[own > 0], 1.0) for own in gaps.T]))
    column = comparer.read(table, unused_idf)
    distances = column.distances(*pairs)
    distances = distances[distances > 0]
    reach = _REACH * _usual(distances, 1.0)
    if decisive and len(distances):
        reach = min(reach, _distance_of_rare_neighbors(distances, items) / (1 - _DECISIVE_CLOSENESS))
    comparer = replace(comparer, scales=comparer.scales * reach)
    return replace(comparer, weight=_weight_of(comparer.read(table, unused_idf).closeness(*pairs), len(table)))


def _distance_of_rare_neighbors(random_distances: Array, items: int) -> float:
    """Within this, few items have another by accident. The share of pairs within r grows as r^dimension."""
    near, farther = np.quantile(random_distances, [_NEAR_SHARE, _FARTHER_SHARE])
    per_dimension = math.log(farther / near) / math.log(_FARTHER_SHARE / _NEAR_SHARE)
    return float(near * (_CHANCE_NEIGHBORS / items / _NEAR_SHARE) ** min(per_dimension, 1))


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

    column = comparer.read(table, np.zeros(0))
    first, second = random_pairs(len(table), _RANDOM_PAIRS_FOR_PLUGINS)
    scores = column.scores(first, second)
    identical = _usual(column.scores(first, first), 1.0)
    unrelated = _usual(scores[scores < identical], identical - 1)
    weight = _weight_of((scores - unrelated) / (identical - unrelated), len(table))
    return replace(comparer, unrelated=unrelated, identical=identical, weight=weight)


def _may_be_a_stamp(column: ReadColumn) -> bool:
    """A first name or a size may always differ too, but then it is what tells alike rows apart."""
    if isinstance(column, Texts):
        stamps = sum(any(map(str.isdigit, text)) for text in column.distinct)
        return bool(stamps > np.count_nonzero(column.lengths[column.codes]) / 2)
    return len(np.unique(column.codes)) > len(column.codes) / 2


def _without_noise(profile: Profile) -> Profiler:
    """A record number or a time stamp differs between all copies, and would speak against every pair."""
    profiler = profile.profiler
    if not profile.texts or len(profiler.comparers) < _FEWEST_COLUMNS_FOR_NOISE:
        return profiler
    closeness = profile.closeness(*candidate_pairs(profile, np.arange(len(profile.table)), GLANCE))
    weights = profiler.weights
    sure = closeness[(closeness > _AGREEMENT) @ weights >= _SURE_SHARE_OF_WEIGHT * weights.sum()]
    present = np.count_nonzero(~np.isnan(sure), axis=0)
    agreeing = np.count_nonzero(sure > _AGREEMENT, axis=0)
    differs = (present >= _FEWEST_SURE_PAIRS) & (agreeing <= _MOST_AGREEMENT_OF_NOISE * present)
    noise = np.array([own and _may_be_a_stamp(column) for own, column in zip(differs, profile.columns, strict=True)])
    names = np.array([comparer.name for comparer in profiler.comparers])
    if (differs & ~noise).any():
        warn(
            f"Rows that are otherwise alike always differ in: {listed(names[differs & ~noise].tolist())}. They may "
            "still be taken for one thing. If that makes them different things, judge some such pairs and retrain."
        )
    if not noise.any():
        return profiler
    ignored = listed(names[noise].tolist())
    progress.note(f"Rows that are otherwise alike always differ in: {ignored}. Only judged pairs can make that count.")
    shares = np.where(noise, 0.0, 1.0).tolist()
    return replace(profiler, comparers=tuple(map(_with_share, profiler.comparers, shares)))
