"""A search engine that learns what "similar" means."""

import importlib
from typing import TYPE_CHECKING, Any

from simsearch.errors import SimsearchError, SimsearchWarning
from simsearch.registry.offers import Entry, hookimpl

if TYPE_CHECKING:
    from simsearch.collection import Collection
    from simsearch.collection.audit import Audit
    from simsearch.collection.classify import Classification
    from simsearch.collection.clusters import Clusters
    from simsearch.collection.compare import Comparison
    from simsearch.collection.dedupe import dedupe_table
    from simsearch.collection.export import ItemBatch
    from simsearch.collection.feedback import Judgements
    from simsearch.collection.hits import Hits
    from simsearch.collection.match import Matches
    from simsearch.collection.predict import Prediction
    from simsearch.collection.select import Page
    from simsearch.collection.suggest import Suggestions
    from simsearch.predictors.fit import fit
    from simsearch.predictors.goodness import goodness
    from simsearch.predictors.model import Model
    from simsearch.registry.lookup import register
    from simsearch.service import create_app
    from simsearch.tables.formats.file import File

    dedupe = dedupe_table

__version__ = "0.2.0"
__all__ = [
    "Audit",
    "Classification",
    "Clusters",
    "Collection",
    "Comparison",
    "Entry",
    "File",
    "Hits",
    "ItemBatch",
    "Judgements",
    "Matches",
    "Model",
    "Page",
    "Prediction",
    "SimsearchError",
    "SimsearchWarning",
    "Suggestions",
    "create_app",
    "dedupe",
    "fit",
    "goodness",
    "hookimpl",
    "register",
]

# Imported on first use: a plugin's hook module imports this package, and should not pay for FAISS.
_HOMES = {
    "Audit": "collection.audit",
    "Classification": "collection.classify",
    "Collection": "collection",
    "Comparison": "collection.compare",
    "File": "tables.formats.file",
    "Hits": "collection.hits",
    "ItemBatch": "collection.export",
    "Model": "predictors.model",
    "Prediction": "collection.predict",
    "Clusters": "collection.clusters",
    "Judgements": "collection.feedback",
    "Matches": "collection.match",
    "Page": "collection.select",
    "Suggestions": "collection.suggest",
    "dedupe": "collection.dedupe:dedupe_table",
    "create_app": "service",
    "fit": "predictors.fit",
    "goodness": "predictors.goodness",
    "register": "registry.lookup",
    "unpickle": "serialization.pickling",  # pickles name this path, so it stays for ever
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simsearch' has no attribute {name!r}")
    module, _, own_name = _HOMES[name].partition(":")
    return getattr(importlib.import_module(f"simsearch.{module}"), own_name or name)


def __dir__() -> list[str]:
    return __all__
