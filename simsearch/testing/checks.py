"""Runs a plugin's checks, and words what went wrong."""

import inspect
import traceback
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from simsearch.errors import SimsearchError
from simsearch.registry import Offer, registry
from simsearch.settings import configure
from simsearch.testing.subjects import Failed, subjects_of

_BASIC = ("shape", "finite", "form")  # where one of these fails, the others would only repeat it
_CONTEXT = {"input": "Input may be read-only, and float32. "}


def run(offer: Offer, settings: Mapping[str, object] | None = None) -> dict[str, str | None]:
    """Each check that ran, with its problem or None. A plugin that cannot be loaded or set up raises instead."""
    cls = registry().load(offer.kind, offer.name)
    plugin = configure({offer.kind: cls}, settings)[offer.kind]
    try:
        subjects = list(subjects_of(offer.kind, plugin))
    except Exception as error:
        return {"protocol": _explain(error, cls)}
    names = [name.removeprefix("check_") for name in dir(type(subjects[0])) if name.startswith("check_")]
    results: dict[str, str | None] = {}
    # One thread, since FAISS builds a graph in whatever order its threads arrive.
    with threadpool_limits(1), np.errstate(all="ignore"):
        for name in dict.fromkeys([*(name for name in _BASIC if name in names), *names]):
            try:
                for subject in subjects:
                    getattr(subject, f"check_{name}")()
                results[name] = None
            except Exception as error:
                results[name] = ("" if isinstance(error, Failed) else _CONTEXT.get(name, "")) + _explain(error, cls)
                if name in _BASIC:
                    break
    return results


def _explain(error: Exception, cls: type) -> str:
    """The error, with the last line that the plugin's own module ran, in place of a traceback."""
    text = str(error) if isinstance(error, Failed | SimsearchError) else f"It raised {type(error).__name__}: {error}"
    frames = traceback.walk_tb((error.__cause__ or error).__traceback__)
    own = [
        (inspect.getfile(frame), line) for frame, line in frames if frame.f_globals.get("__name__") == cls.__module__
    ]
    return f"{text} ({Path(own[-1][0]).name}, line {own[-1][1]})" if own else text
