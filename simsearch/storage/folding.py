"""Folding changes into new shards.

The tail is sealed as a shard, together with those before it that are not much larger. So a row is rewritten only a
few times in its life, and a search has only a few shards to ask.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from simsearch import progress
from simsearch.errors import DamagedFileError, SimsearchError, UnusableIndexError, warn
from simsearch.storage.parts import WritePart, in_memory
from simsearch.storage.shard import Batch, Shard, build_shard
from simsearch.storage.state import State, Version
from simsearch.tables import Schema

MOST_CHANGES = 256  # each is read and replayed when the collection is opened

# Every query scans the tail, and every write copies it.
_TAIL_SHARE = 1 / 32
_SHORTEST_TAIL_LIMIT = 128
_LONGEST_TAIL = 1024
_LONGEST_TAIL_TEXT = 200_000  # characters, which each process indexes for itself

# Removed rows take space, and a search has to pass over them.
_REMOVED_SHARE = 1 / 4
_FEW_REMOVED = 64

_MOST_ADDED_COLUMNS = 100

_GROWTH = 4  # a shard this many times larger than the rows after it is left alone
_ALWAYS_MERGED = 4000  # rows, which are indexed in a moment
_ALWAYS_MERGED_TEXT = 2_000_000  # characters
_SMALL_SHARD = 100_000  # rows, which fit in any worker's memory


def due(state: State) -> bool:
    tail_limit = min(max(state.live * _TAIL_SHARE, _SHORTEST_TAIL_LIMIT), _LONGEST_TAIL)
    if state.tail is not None and (
        state.tail.count > tail_limit or _characters(state, state.tail) > _LONGEST_TAIL_TEXT
    ):
        return True
    return state.changes > MOST_CHANGES or any(map(_many_removed, state.sealed))


def _characters(state: State, shard: Shard) -> int:
    """A few documents can be more work than many rows."""
    columns = state.stored_ranker.schema.features_of("text")
    return sum(len(text or "") for name in columns for text in shard.rows.value.column(name))


def _many_removed(shard: Shard) -> bool:
    return len(shard.removed) > max(shard.count * _REMOVED_SHARE, _FEW_REMOVED)


def fold(state: State, write_part: WritePart) -> State:
    """The same items with no tail."""
    sealed = list(state.sealed)
    merged = [state.tail] if state.tail else []
    size = sum(shard.live for shard in merged)
    while sealed and merged:
        before = sealed[-1].live
        if before > max(_GROWTH * size, _ALWAYS_MERGED) or size + before > _largest_merge(state):
            break
        if _characters(state, sealed[-1]) > max(
            _GROWTH * sum(_characters(state, each) for each in merged), _ALWAYS_MERGED_TEXT
        ):
            break
        merged.insert(0, sealed.pop())
        size += before
    shards = [_rebuild(state, [shard], write_part) if _many_removed(shard) else shard for shard in sealed]
    shards.append(_rebuild(state, merged, write_part))
    return replace(state, sealed=tuple(filter(None, shards)), tail=None)


def compact(state: State, write_part: WritePart) -> State:
    """The same items with no tail, in shards that hold no removed row."""
    folded = fold(state, write_part)
    shards = [_rebuild(state, [shard], write_part) if len(shard.removed) else shard for shard in folded.sealed]
    return replace(folded, sealed=tuple(filter(None, shards)))


def _largest_merge(state: State) -> float:
    """A sharded collection's shards stay as large as at its build, but tiny ones must grow with it, or multiply."""
    if state.indexing.most_rows is None:
        return math.inf
    return max(state.indexing.most_rows, min(state.live // 2, _SMALL_SHARD))


def switch_model(state: State, version: Version, write_part: WritePart) -> State:
    """The same items under another model. The one before stays, for a rollback."""
    version = _with_columns_of(version, state.ranker.schema, write_part)
    switched = replace(state, current=version, previous=state.current, unfitted=0)
    shards = []
    with progress.step("Indexing", state.live) as advance:
        for group in _runs(state.shards, state.indexing.most_rows or state.live):
            shards.append(_rebuild(switched, group, write_part, embedded=False))
            advance(sum(shard.live for shard in group))
    return replace(switched, sealed=tuple(filter(None, shards)), tail=None)


def with_added_columns(version: Version, schema: Schema, write_part: WritePart) -> Version:
    """For a write whose rows may bring new columns. In memory and in answers, each has a place in every item."""
    if len(schema.added) > max(_MOST_ADDED_COLUMNS, len(version.trained.value.ranker.schema.added)):
        raise SimsearchError(
            f"With these rows, {len(schema.added):,} columns would have been added since the build, and the limit "
            f"is {_MOST_ADDED_COLUMNS}. Nothing was changed. Put the rare keys together in one column, or build again."
        )
    return _with_columns_of(version, schema, write_part)


def _with_columns_of(version: Version, schema: Schema, write_part: WritePart) -> Version:
    """A model holds the schema, whose stored columns may have grown since it was trained."""
    trained = version.trained.value
    if trained.ranker.schema.added == schema.added:
        return version
    ranker = replace(trained.ranker, schema=replace(trained.ranker.schema, added=schema.added))
    return replace(version, trained=write_part("model", replace(trained, ranker=ranker)))


def _runs(shards: Sequence[Shard], most_rows: int) -> list[list[Shard]]:
    """Neighbouring shards together, while they have at most so many live rows."""
    runs: list[list[Shard]] = []
    size = 0
    for shard in shards:
        if not runs or size + shard.live > most_rows:
            runs.append([])
            size = 0
        runs[-1].append(shard)
        size += shard.live
    return runs


def repair(state: State) -> State:
    """The same state, with every shard whose vectors or indexes are damaged or unusable indexed again, in memory."""

    def repaired_shard(shard: Shard) -> Shard:
        try:
            shard.verify()
        except DamagedFileError as error:
            batch = shard.batch(slice(None), embedded=False)
            warn(f"{error.path} is damaged ({error.problem}), so it is rebuilt from the rows. A write stores that.")
        except UnusableIndexError as error:
            batch = shard.batch(slice(None))
            warn(f"{error}, so the items are indexed again with FAISS. A write stores that.")
        else:
            return shard
        rebuilt = build_shard(batch, state.stored_ranker, state.indexing.with_faiss(), in_memory, state.live, shard)
        return replace(rebuilt, removed=shard.removed)

    sealed = tuple(map(repaired_shard, state.sealed))
    if sealed == state.sealed:
        return state
    return replace(state, sealed=sealed, folded=None)


def _rebuild(state: State, shards: Sequence[Shard], write_part: WritePart, embedded: bool = True) -> Shard | None:
    """One shard of the live rows of several, if they have any."""
    shards = [shard for shard in shards if shard.live]
    if not shards:
        return None
    try:
        batch = Batch.concatenate([shard.batch(embedded=embedded) for shard in shards])
    except DamagedFileError:  # the vectors can be made again; if it was the rows, this raises too
        batch = Batch.concatenate([shard.batch(embedded=False) for shard in shards])
    first = shards[0]
    same_rows = len(shards) == 1 and first is not state.tail and first.live == first.count
    return build_shard(batch, state.stored_ranker, state.indexing, write_part, state.live, first if same_rows else None)
