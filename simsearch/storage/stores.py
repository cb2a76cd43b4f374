"""Where a collection lives: in memory or in a folder. Both hand out immutable states, and take one writer at a time.

Pickles of the first release name both classes by this module's path.
"""

from typing import Any

from simsearch.storage.folder_store import FolderStore
from simsearch.storage.memory_store import MemoryStore

__all__ = ["FolderStore", "MemoryStore", "Store", "store_from"]

Store = MemoryStore | FolderStore


def store_from(stored: Any) -> Store:
    """From a folder's path, or from what `memory_store.as_stored` gives."""
    if isinstance(stored, str):
        return FolderStore(stored)
    store = MemoryStore()
    store.restore(stored)
    return store
