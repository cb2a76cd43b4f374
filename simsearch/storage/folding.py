"""Folding changes into new shards.

The tail is sealed as a shard, together with those before it that are not much larger. So a row is rewritten only a
few times in its life, and a search has only a few shards to ask.
"""

from collections.abc import Sequence
from dataclasses import replace

from simsearch import progress
from simsearch.errors import DamagedFileError, warn
from simsearch.storage.parts import Keep
from simsearch.storage.shard import Batch, Shard, build_shard
from simsearch.storage.state import State, Version

MOST_CHANGES = 256  # each is read and replayed when the collection is opened
_GROWTH = 4
_ALWAYS_MERGED = 4000


def due(state: State) -> bool:
    long_tail = state.tail is not None and state.tail.count > min(max(state.live // 32, 128), 1024)
    return long_tail or state.changes > MOST_CHANGES or any(map(_hollow, state.sealed))


def _hollow(shard: Shard) -> bool:
    return len(shard.removed) > max(shard.count // 4, 64)


def fold(state: State, keep: Keep) -> State:
    """The same items with no tail."""
    sealed, last = list(state.sealed), [state.tail] if state.tail else []
    most = state.indexing.most_rows or float("inf")
    while sealed and last:
        size = sum(shard.live for shard in last)
        if sealed[-1].live > max(_GROWTH * size, _ALWAYS_MERGED) or size + sealed[-1].live > most:
            break
        last.insert(0, sealed.pop())
    shards = [_rebuild(state, [shard], keep) if _hollow(shard) else shard for shard in sealed] + [
        _rebuild(state, last, keep)
    ]
    return replace(state, sealed=tuple(filter(None, shards)), tail=None)


def switch_model(state: State, version: Version, keep: Keep) -> State:
    """The same items under another model. The one before is kept for a rollback."""
    groups: list[list[Shard]] = [[]]
    for shard in state.shards:
        if groups[-1] and sum(each.live for each in [*groups[-1], shard]) > (state.indexing.most_rows or state.live):
            groups.append([])
        groups[-1].append(shard)
    switched = replace(state, current=version, previous=state.current)
    shards = []
    with progress.step("Indexing", state.live) as advance:
        for group in groups:
            shards.append(_rebuild(switched, group, keep, embedded=False))
            advance(sum(shard.live for shard in group))
    return replace(switched, sealed=tuple(filter(None, shards)), tail=None)


def repair(state: State, keep: Keep) -> State:
    """The same state, with every shard whose vectors or index are damaged indexed again from its rows."""

    def mended(shard: Shard) -> Shard:
        try:
            shard.finder(state.model)
        except DamagedFileError as error:
            batch = shard.batch(slice(None), embedded=False)
            warn(f"{error.path} is damaged ({error.problem}), so it is being rebuilt from the stored rows.")
            return replace(
                build_shard(batch, state.model, state.indexing, keep, state.live, shard), removed=shard.removed
            )
        return shard

    return replace(state, sealed=tuple(map(mended, state.sealed)))


def _rebuild(state: State, shards: Sequence[Shard], keep: Keep, embedded: bool = True) -> Shard | None:
    """One shard of the live rows of several, if they have any."""
    shards = [shard for shard in shards if shard.live]
    if not shards:
        return None
    whole = shards[0] if len(shards) == 1 and shards[0] is not state.tail and shards[0].alive is None else None
    try:
        batch = Batch.concatenate([shard.batch(embedded=embedded) for shard in shards])
    except DamagedFileError:  # the vectors can be made again; if it was the rows, this raises too
        batch = Batch.concatenate([shard.batch(embedded=False) for shard in shards])
    return build_shard(batch, state.model, state.indexing, keep, state.live, whole)
