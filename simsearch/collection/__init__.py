"""The one object that the fronts talk to."""

from simsearch.collection.answers import Classification, Comparison, Hits
from simsearch.collection.api import Collection

__all__ = ["Classification", "Collection", "Comparison", "Hits"]
