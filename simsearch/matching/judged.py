"""What a collection's labels and pairs mean to matching: one thing, or one kind of thing."""

import numpy as np

from simsearch.answers.classes import Classes
from simsearch.matching.comparers import REWORDED
from simsearch.matching.linkage import Linkage
from simsearch.matching.profiles import Profile
from simsearch.matching.profiling import random_pairs
from simsearch.matching.scorer import Scorer
from simsearch.numeric.arrays import sample
from simsearch.numeric.pairs import Pairs
from simsearch.storage.state import State

# Labels name single things, rather than classes, only if there are many of them and each has few rows.
_FEWEST_THINGS = 20
_MOST_ROWS_OF_A_THING = 50

# Records of one thing are more alike than all but this share of random pairs, or than all but a few other items.
_RAREST_SHARE = 0.005
_FEW_ITEMS = 3
_PLAUSIBLE_LOG_ODDS = -2.5
_TELLING = 5  # times as often as by chance
_FEWEST_PAIRS = 10
_ENOUGH_PAIRS = 2000


def has_classes(state: State) -> bool:
    """Whether the labels plainly stand for kinds of thing, so that "similar" cannot mean "the same thing"."""
    sizes = state.class_sizes[state.live_classes]
    if not len(sizes):
        return False
    if state.trained.label_kind is not Classes:
        return True
    return bool(len(sizes) < _FEWEST_THINGS or sizes.mean() > _MOST_ROWS_OF_A_THING)


def join_kinds(scorer: Scorer, unrelated: Profile, linkage: Linkage, similar: Pairs) -> bool:
    """Whether some pairs that are called similar are things of one kind. `unrelated` is a profile of random items."""
    if len(similar) < _FEWEST_PAIRS:
        return False
    similar = similar.take(sample(len(similar), _ENOUGH_PAIRS, np.random.default_rng(0)))
    profile, first, second = linkage.prepared(scorer.profiler, similar.first, similar.second)
    pairs = profile.agreements(first, second)
    if np.median(scorer.mixture.terms(pairs, scorer.profiler).sum(axis=1)) > _PLAUSIBLE_LOG_ODDS:
        return False
    strangers = unrelated.agreements(*random_pairs(len(unrelated.table), _ENOUGH_PAIRS))
    in_matches, in_strangers = ((each.levels >= REWORDED).mean(axis=0) for each in (pairs, strangers))
    if (scorer.profiler.by_text & (in_matches > 0.5) & (in_matches > _TELLING * in_strangers)).any():
        return False  # such as a firm's name, which alone makes its filings one thing
    by_chance = np.mean(strangers.likeness >= np.median(pairs.likeness))
    return bool(by_chance > max(_RAREST_SHARE, _FEW_ITEMS / scorer.items))
