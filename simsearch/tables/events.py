"""Events: which item was bought, viewed or liked in which basket. How they are read, and how they are stored."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from simsearch.errors import SimsearchError, listed, option, warn
from simsearch.numeric.arrays import Array, find_sorted, mix
from simsearch.numeric.baskets import Baskets
from simsearch.tables.pairs import respell_ids
from simsearch.tables.schema.roles import MAX_ID
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import Schema
from simsearch.tables.values.cells import is_missing, shown, text_of
from simsearch.tables.values.ids import id_array


def keys_of(names: Iterable[str]) -> Array:
    """A 64-bit hash of each id, or of each basket's name. Stored events and models depend on this function."""
    return np.fromiter((xxhash.xxh3_64_intdigest(name.encode(errors="replace")) for name in names), np.uint64)


@dataclass(frozen=True, eq=False)
class Events:
    """Distinct events, in the order of their `keys`. Names are hashed, since a basket's may be a customer's address."""

    baskets: Array
    items: Array

    @classmethod
    def of(cls, baskets: Array, items: Array) -> "Events":
        """From any events, in any order."""
        given = cls(baskets, items)
        return given.take(np.unique(given.keys, return_index=True)[1])

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> "Events":
        if len(parts) == 1:
            return parts[0]
        baskets = np.concatenate([each.baskets for each in parts])
        return cls.of(baskets, np.concatenate([each.items for each in parts]))

    def __len__(self) -> int:
        return len(self.items)

    @functools.cached_property
    def keys(self) -> Array:
        return np.asarray(mix(self.baskets) ^ self.items)

    def take(self, chosen: Array) -> "Events":
        return Events(self.baskets[chosen], self.items[chosen])

    def without(self, others: "Events") -> "Events":
        return self.take(find_sorted(others.keys, self.keys) < 0)

    def among(self, row_keys: Array) -> Baskets:
        """The baskets of the rows whose ids have these keys."""
        from scipy import sparse

        order = np.argsort(row_keys)
        places = find_sorted(row_keys[order], self.items)
        keys, baskets = np.unique(self.baskets[places >= 0], return_inverse=True)
        cells = baskets.astype(np.int32), order[places[places >= 0]].astype(np.int32)
        matrix = sparse.csr_array((np.ones(len(baskets), np.float32), cells), shape=(len(keys), len(row_keys)))
        every = Baskets(matrix, keys, row_keys)
        return every.take(every.sizes > 1)


@dataclass(frozen=True, eq=False)
class EventList:
    """Events that were just read."""

    ids: Array
    """The distinct ones."""
    codes: Array
    """Each event's place among them."""
    baskets: Array
    """Each event's key, or 0 where it names no basket."""
    place: Callable[[int], str]

    def known(self, find: Callable[[Array], Array]) -> tuple[Events, int]:
        """(those of a basket and an item, how many others were skipped). `find` gives -1 for an unknown id."""
        ids = respell_ids(self.ids, find)
        unknown = (find(ids) < 0)[self.codes]
        if unknown.any():
            first = int(unknown.argmax())
            warn(
                f"{unknown.sum():,} of {len(unknown):,} events are for unknown items, and were skipped. "
                f"The first is for {shown(str(ids[self.codes[first]]))} ({self.place(first)})."
            )
        loose = (self.baskets == 0) & ~unknown
        if loose.any():
            warn(f"{loose.sum():,} events name no basket, and were skipped ({self.place(int(loose.argmax()))}).")
        kept = ~(unknown | loose)
        events = Events.of(self.baskets[kept], keys_of(ids.tolist())[self.codes[kept]])
        return events, int(np.count_nonzero(~kept))


def check_events_have_baskets(events: Any, by: Any) -> None:
    if events is not None and by is None:
        raise SimsearchError(f"Give {option('--by')} too: the events' column that names each basket, user or session.")
    if events is None and by is not None:
        raise SimsearchError(f"{option('--by')} names a column of the events. Give {option('--events')} too.")


def read_events(data: Any, by: str, schema: Schema) -> EventList:
    """From a table with the items' id column, and the column `by`."""
    sheet = open_sheet(data)
    if not sheet.rows:
        raise SimsearchError(f"There are no events in {sheet.name}. Give at least one.")
    basket_column = sheet.find(by)
    id_column = _id_column(sheet, schema)
    if basket_column == id_column:
        raise SimsearchError(
            f"{shown(id_column)} names each event's item. Give {option('--by')} the column of baskets or users."
        )
    with sheet.reading(id_column) as cells:
        values, codes = cells.coded
        ids = id_array([text_of(value)[: MAX_ID + 1] for value in values])  # a longer one is no item's either way
    with sheet.reading(basket_column) as cells:
        names, baskets = cells.coded
        keys = keys_of(text_of(name).strip() for name in names)
        keys[list(map(is_missing, names))] = 0  # or all the guests would be one customer
    return EventList(ids, codes, keys[baskets], sheet.place)


def _id_column(sheet: Sheet, schema: Schema) -> str:
    name = schema.id_column or "id"
    if found := match([name], sheet.columns):
        return found[name]
    raise SimsearchError(
        f"Events name their item in a column {shown(name)}, as the items do, but {sheet.name} has: "
        f"{listed(map(printable, sheet.columns))}. Rename one, or name the items' own with {option('--id')}."
    )
