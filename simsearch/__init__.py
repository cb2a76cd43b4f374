"""A search engine that learns what "similar" means."""

import importlib
from typing import TYPE_CHECKING, Any

from simsearch.errors import NoCollectionError as NoCollectionError
from simsearch.errors import SimsearchError as SimsearchError
from simsearch.errors import SimsearchWarning as SimsearchWarning
from simsearch.errors import collecting_warnings as collecting_warnings
from simsearch.registry.offers import Entry as Entry
from simsearch.registry.offers import hookimpl as hookimpl

if TYPE_CHECKING:
    from simsearch.collection import Collection as Collection
    from simsearch.collection.audit import Audit as Audit
    from simsearch.collection.classify import Classification as Classification
    from simsearch.collection.dedupe import Clusters as Clusters
    from simsearch.collection.dedupe import Merged as Merged
    from simsearch.collection.dedupe import dedupe_table
    from simsearch.collection.export import ItemBatch as ItemBatch
    from simsearch.collection.feedback import Judgements as Judgements
    from simsearch.collection.feedback import Suggestions as Suggestions
    from simsearch.collection.hits import Hits as Hits
    from simsearch.collection.match import Comparison as Comparison
    from simsearch.collection.match import Matches as Matches
    from simsearch.collection.predict import Prediction as Prediction
    from simsearch.collection.select import Page as Page
    from simsearch.predictors.fit import fit as fit
    from simsearch.predictors.goodness import goodness as goodness
    from simsearch.predictors.model import Model as Model
    from simsearch.registry.lookup import register as register
    from simsearch.service import create_app as create_app
    from simsearch.tables.formats.file import File as File
    from simsearch.tables.paths import refusing_paths as refusing_paths

    dedupe = dedupe_table

__version__ = "0.3.0"

# Imported on first use: a plugin's hook module imports this package, and should not pay for FAISS.
_HOMES = {
    "Audit": "collection.audit",
    "Classification": "collection.classify",
    "Collection": "collection",
    "Comparison": "collection.match",
    "File": "tables.formats.file",
    "Hits": "collection.hits",
    "ItemBatch": "collection.export",
    "Model": "predictors.model",
    "Prediction": "collection.predict",
    "Clusters": "collection.dedupe",
    "Judgements": "collection.feedback",
    "Merged": "collection.dedupe",
    "Matches": "collection.match",
    "Page": "collection.select",
    "Suggestions": "collection.feedback",
    "dedupe": "collection.dedupe:dedupe_table",
    "create_app": "service",
    "fit": "predictors.fit",
    "goodness": "predictors.goodness",
    "refusing_paths": "tables.paths",
    "register": "registry.lookup",
    "unpickle": "serialization.pickling",  # pickles name this path, so it stays for ever
}
if not TYPE_CHECKING:  # a type checker takes the imports above as the public names
    __all__ = ["Entry", "NoCollectionError", "SimsearchError", "SimsearchWarning", "collecting_warnings", "hookimpl"]
    __all__ += sorted(_HOMES.keys() - {"unpickle"})

    def __dir__():
        return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simsearch' has no attribute {name!r}")
    module, _, own_name = _HOMES[name].partition(":")
    return getattr(importlib.import_module(f"simsearch.{module}"), own_name or name)
