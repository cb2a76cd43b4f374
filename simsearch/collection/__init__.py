"""The one object that the fronts talk to."""

from simsearch.collection.api import Collection

__all__ = ["Collection"]
