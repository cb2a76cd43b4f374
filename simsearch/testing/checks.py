"""Runs a plugin's checks, and explains what went wrong."""

import inspect
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simsearch.errors import SimsearchError
from simsearch.registry.lookup import registry
from simsearch.registry.offers import Offer
from simsearch.registry.settings import instance_of
from simsearch.testing import samples
from simsearch.testing.encoder import EncoderSubject
from simsearch.testing.extensions import CommandSubject, DepthSubject, ExporterSubject, RemoteSubject, RerankerSubject
from simsearch.testing.index import IndexSubject
from simsearch.testing.learner import LearnerSubject
from simsearch.testing.reader import ClaimSubject, ReaderSubject
from simsearch.testing.similarity import SimilaritySubject
from simsearch.testing.subjects import Failed, expect

_BASIC = ("signature", "shape", "finite", "form")  # where one of these fails, the others would only repeat it
_CONTEXT = {"input": "Input may be read-only, and float32. "}


def run(offer: Offer, settings: Mapping[str, object] | None = None) -> dict[str, str | None]:
    """Each check that ran, with its problem or None. A plugin that cannot be loaded or set up raises."""
    cls = registry().load(offer.kind, offer.name)
    plugin = cls if offer.kind == "command" else instance_of(offer.kind, offer.name, settings)
    try:
        subjects = _subjects_of(offer.kind, plugin)
    except Exception as error:
        return {"protocol": _explain(error, cls)}
    results: dict[str, str | None] = {}
    # One thread, since FAISS builds a graph in whatever order its threads arrive.
    with threadpool_limits(1), np.errstate(all="ignore"):
        for name in _check_names(subjects[0]):
            results[name] = _problem(name, subjects, cls)
            if results[name] and name in _BASIC:
                break
    return results


def _subjects_of(kind: str, plugin: Any) -> Sequence[object]:
    """The plugin in each of the settings that it is checked in."""
    if kind == "similarity":
        return [SimilaritySubject(plugin, samples.for_similarity(plugin))]
    if kind == "learner":
        return [LearnerSubject(plugin, labelled) for labelled in (True, False)]
    if kind == "encoder":
        return [EncoderSubject(plugin, samples.for_encoder(plugin))]
    if kind == "index":
        expect(plugin.metrics, "metrics is empty.")
        return [IndexSubject(plugin, metric) for metric in plugin.metrics]
    if kind == "reranker":
        return [RerankerSubject(plugin) if hasattr(plugin, "examples") else DepthSubject(plugin)]
    if kind == "exporter":
        return [RemoteSubject(plugin) if getattr(plugin, "remote", False) else ExporterSubject(plugin)]
    if kind == "command":
        return [CommandSubject(plugin)]
    files = plugin.examples() if hasattr(plugin, "examples") else {}
    expect(isinstance(files, Mapping), "examples() must give a dict from a file's name to its bytes.")
    return [ReaderSubject(plugin, name, content) for name, content in files.items()] or [ClaimSubject(plugin)]


def _check_names(subject: object) -> list[str]:
    """The basic checks first."""
    names = [name.removeprefix("check_") for name in dir(type(subject)) if name.startswith("check_")]
    basic = [name for name in _BASIC if name in names]
    return basic + [name for name in names if name not in basic]


def _problem(name: str, subjects: Sequence[object], cls: type) -> str | None:
    try:
        for subject in subjects:
            getattr(subject, f"check_{name}")()
    except Failed as failure:
        return _explain(failure, cls)
    except Exception as error:
        return _CONTEXT.get(name, "") + _explain(error, cls)
    return None


def _explain(error: Exception, cls: type) -> str:
    """The error, with the last line that the plugin's own module ran, in place of a traceback."""
    text = str(error)
    if not isinstance(error, Failed | SimsearchError):
        text = f"It raised {type(error).__name__}: {error}"
    place = ""
    for frame, line in traceback.walk_tb((error.__cause__ or error).__traceback__):
        if frame.f_globals.get("__name__") == cls.__module__:
            place = f" ({Path(inspect.getfile(frame)).name}, line {line})"
    return text + place
