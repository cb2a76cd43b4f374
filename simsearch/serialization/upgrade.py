"""Old stored data becomes today's as it is opened."""

import importlib
import sys

MOVED_MODULES = {"simsearch.encoders.ngrams": "simsearch.encoders.text.ngrams"}
"""Estimators that format 1 saved with joblib name classes by their module paths."""


def resolve_moved_modules() -> None:
    for old, new in MOVED_MODULES.items():
        sys.modules.setdefault(old, importlib.import_module(new))
