"""A state without its tail as plain values, and back. This is the layout of the catalogue's one central record."""

from collections.abc import Callable
from typing import Any

from simsearch.storage.parts import Part
from simsearch.storage.shard import Shard
from simsearch.storage.state import State, Version
from simsearch.storage.upgrade import upgrade_rows

Put = Callable[[str, Part[Any]], Any]
"""From a kind of part, and the part, to what stands for it in the manifest."""
Get = Callable[[str, Any], Part[Any]]

SHARD_PARTS = ("items", "rows", "vectors", "index", "postings")


def shard_entry(shard: Shard, put: Put) -> dict[str, Any]:
    parts = {kind: put(kind, part) for kind in SHARD_PARTS if (part := getattr(shard, kind))}
    return parts | {"count": shard.count, "tuning": shard.tuning, "depth": shard.depth, "removed": shard.removed}


def shard_from(entry: dict[str, Any], get: Get) -> Shard:
    fields: dict[str, Any] = entry | {kind: get(kind, entry[kind]) for kind in SHARD_PARTS if kind in entry}
    shard = Shard(**fields)
    upgrade_rows(shard)
    return shard


def to_manifest(state: State, put: Put) -> dict[str, Any]:
    def entry(version: Version | None) -> tuple[Any, Any] | None:
        if version is None:
            return None
        model = put("model", version.trained)
        return model, None if version.shadow is None else put("shadow", version.shadow)

    return {
        "current": entry(state.current),
        "previous": entry(state.previous),
        "indexing": state.indexing,
        "shards": tuple(shard_entry(shard, put) for shard in state.shards),
        "next_id": state.next_id,
        "unfitted": state.unfitted,
        "events": tuple(put("events", part) for part in state.events),
    }


def from_manifest(manifest: dict[str, Any], get: Get, generation: str = "") -> State:
    def version(entry: tuple[Any, Any]) -> Version:
        model, shadow = entry
        return Version(get("model", model), None if shadow is None else get("shadow", shadow))

    return State(
        version(manifest["current"]),
        None if manifest["previous"] is None else version(manifest["previous"]),
        manifest["indexing"],
        tuple(shard_from(entry, get) for entry in manifest["shards"]),
        manifest["next_id"],
        generation=generation,
        unfitted=manifest.get("unfitted", 0),
        events=tuple(get("events", entry) for entry in manifest.get("events", ())),
    )


def parts_of(state: State) -> list[Part[Any]]:
    found: list[Part[Any]] = []
    to_manifest(state, lambda kind, part: found.append(part))
    return found
