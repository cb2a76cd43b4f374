"""A search engine that learns what "similar" means."""

import importlib
from typing import TYPE_CHECKING, Any

from simsearch.errors import SimsearchError, SimsearchWarning
from simsearch.hookspecs import Entry, hookimpl

if TYPE_CHECKING:
    from simsearch.collection import Classification, Collection, Comparison, Hits
    from simsearch.modelling import fit, goodness
    from simsearch.predictors.model import Model
    from simsearch.registry import register
    from simsearch.service import create_app

__version__ = "0.1.0"
__all__ = [
    "Classification",
    "Collection",
    "Comparison",
    "Entry",
    "Hits",
    "Model",
    "SimsearchError",
    "SimsearchWarning",
    "create_app",
    "fit",
    "goodness",
    "hookimpl",
    "register",
]

# Imported on first use: a plugin's hook module imports this package, and should not pay for FAISS.
_HOMES = {
    "Classification": "collection",
    "Collection": "collection",
    "Comparison": "collection",
    "Hits": "collection",
    "Model": "predictors.model",
    "create_app": "service",
    "fit": "modelling",
    "goodness": "modelling",
    "register": "registry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simsearch' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simsearch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
