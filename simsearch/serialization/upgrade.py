"""Old stored data becomes today's as it is opened, so that no other code need know its age.

A value is told by its fields, and not by its folder's format: a write marks a folder as today's, and leaves most of its
files as they were. storage/upgrade.py has the two steps that need more than one file.

Where stored vectors or answers depend on old code, that code stays, frozen, in a `format1.py` or `format2.py`
beside today's.
"""

import dataclasses
import functools
import importlib
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import PureWindowsPath
from types import ModuleType
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, objects
from simsearch.registry.lookup import name_of
from simsearch.serialization.tags import class_of

Fields = dict[str, Any]

DERIVED_TAGS = frozenset({"scorer"})
"""These open as None. The pair scorer of format 2 is fitted again from the stored items and judgements."""

_RENAMED_TAGS = {"metric": "ranker", "bm25": "lexicon-2"}
_RENAMED_FIELDS = {
    "trained": {"metric": "ranker"},
    "estimate": {"calibrated": "conformal"},
    "experience": {"taught": "seen"},
    "copies": {"draws": "hashes", "group_draws": "group_hashes"},
}
_RULE_TAGS = {"tags": "tag-vote", "regress": "estimate"}

_MOVED_MODULES = {
    "encoders.ngrams": "encoders.text.ngrams",
    "encoders.text_model": "encoders.text.text_model",
}
"""Joblib files of format 1 name classes by module path. Any other that they name must stay, or be listed here."""


def upgraded(tag: str, fields: Fields) -> tuple[str, Fields]:
    """Today's tag and fields for a stored dataclass. The values in its fields are already today's."""
    tag = _RENAMED_TAGS.get(tag, tag)
    names = _RENAMED_FIELDS.get(tag, {})
    fields = {names.get(name, name): value for name, value in fields.items()}
    for step in _STEPS.get(tag, ()):
        fields.update(step(fields))
    if tag == "vote" and len(fields["weights"]) == 4:
        tag = "vote-1"
    return tag, fields


def _vote(fields: Fields) -> Fields:
    """Before format 3, the vote held the novelty detector's fields."""
    if "detector" in fields:
        return {}
    held_out = fields.pop("familiarities")
    return {"detector": class_of("novelty-detector")(held_out, fields.pop("longest", None), fields.pop("caution", 0.0))}


def _calibration(fields: Fields) -> Fields:
    """Before format 3, there was always a vote, and a rule for tags or a quantity stood beside it."""
    if "rule" in fields:
        return {}
    vote = fields.pop("vote")
    tags = fields.pop("tags", None)
    estimate = fields.pop("estimate", None)
    return {"rule": dataclasses.replace(tags or estimate or vote, detector=vote.detector)}


def _rules_of_own_kind(fields: Fields) -> Fields:
    """Before format 3, a calibration that had no rows to be fitted on held only a vote."""
    tag = _RULE_TAGS.get(fields["options"].task)
    if tag is None:
        return {}
    kind = class_of(tag)
    unfitted = [name for name in ("calibration", "plain_calibration") if not isinstance(fields[name].rule, kind)]
    return {name: dataclasses.replace(fields[name], rule=kind()) for name in unfitted}


def _experience(fields: Fields) -> Fields:
    """Format 1 did not record what a model was trained on."""
    if fields.get("experience") is not None:
        return {}
    none = np.zeros(0, np.uint32)
    split_at = 0.0 if fields["learner"] == "none" else fields["split_at"]
    return {"experience": class_of("experience-1")(none, none, none, items=0, sampled=True, pairs=0, split_at=split_at)}


def _todays_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Before format 3, "none" was another name for the scaling "raw", and "index.recall" for "recall"."""
    renamed = {"recall" if key == "index.recall" else key: value for key, value in settings.items()}
    return renamed | {key: "raw" for key in ("scaling", "build.scaling") if renamed.get(key) == "none"}


def _options(fields: Fields) -> Fields:
    return {"settings": _todays_settings(fields["settings"])}


def _predictor(fields: Fields) -> Fields:
    facts = fields["_facts"]
    return {"_facts": {**facts, "settings": _todays_settings(facts["settings"])}}


def _plain_retrieval(fields: Fields) -> Fields:
    """Before format 3, only the learner's name said that a ranker is the plain distance."""
    ranker = fields["ranker"]
    if fields["learner"] != "none" or ranker.retrieval is None:
        return {}
    return {"ranker": dataclasses.replace(ranker, retrieval=dataclasses.replace(ranker.retrieval, plain=True))}


def _encoded_columns(fields: Fields) -> Fields:
    encoder = fields["encoder"]
    state = fields["state"]
    name = name_of(encoder)
    if name == "text" and "version" not in state:
        return {"encoder": class_of("ngrams-1")()}
    if name == "text" and state["version"] == 2:
        return {"encoder": class_of("ngrams-2")()}
    if name == "text-model" and state.get("version", 1) < 3:
        prefixes = encoder.query_prefix, encoder.item_prefix
        prompts = tuple(f"{(prefix or '').strip()} ".lstrip() for prefix in prefixes)
        if "version" not in state:
            encoder = class_of("text-model-1")(**dataclasses.asdict(encoder))
        reading = {"output": None, "pools_prompt": True, "lower_case": False, "dimensions": None}
        return {"encoder": encoder, "state": {**state, **reading, "prompts": prompts, "version": 3}}
    return {}


def _lexicon(fields: Fields) -> Fields:
    """Format 2 did not record the stemmer's version."""
    if "stems" in fields:
        return {}
    stems = class_of("rarities").of(fields.pop("hashes"), fields.pop("frequencies"))  # type: ignore[attr-defined]
    return {"stemmer": "", "passages": fields.pop("texts"), "stems": stems}


def _change(fields: Fields) -> Fields:
    added = fields["added"]
    if "unfitted" in fields or added is None:
        return {}
    table = with_relative_pictures(added.table, lambda: added.ids)
    return {"added": dataclasses.replace(added, table=table)}


def _feedback(fields: Fields) -> Fields:
    """Before format 3, `first` held row numbers where there were queries, and `names` the rows' ids."""
    names = fields.pop("names", None)
    if fields.get("queries") is None or "query_rows" in fields:
        return {}
    rows = fields["first"]
    return {"first": np.full(len(rows), "") if names is None else names[rows], "query_rows": rows}


_STEPS: dict[str, list[Callable[[Fields], Fields]]] = {
    "options": [_options],
    "model": [_predictor],
    "vote": [_vote],
    "calibration": [_calibration],
    "trained": [_plain_retrieval, _rules_of_own_kind, _experience],
    "encoded-columns": [_encoded_columns],
    "lexicon-2": [_lexicon],
    "change": [_change],
    "feedback": [_feedback],
    "file": [lambda fields: {"format": fields.get("format", 2)}],
}
"""By tag, what gives the fields to replace. A step pops those that are no more."""


def with_relative_pictures(table: Any, ids: Callable[[], Array]) -> Any:
    """Format 2 gave a folder's picture its whole path, in JSON. Its id is the part within the folder."""

    def relative(text: str | None, id: str) -> str | None:
        path = json.loads(text or '""')
        if not isinstance(path, str) or not path.replace("\\", "/").endswith(f"/{id}"):
            return text
        is_whole = path.startswith("/") or PureWindowsPath(path).is_absolute()
        return json.dumps(id) if is_whole else text

    if "image" not in table.given:
        return table
    paths = objects(map(relative, table.given["image"], ids().tolist()))
    return dataclasses.replace(table, given={**table.given, "image": paths})


def _attribute_of(module: str, name: str) -> Any:
    if name.startswith("__"):  # tools that walk `sys.modules` must not set off an import
        raise AttributeError(name)
    return getattr(importlib.import_module(f"simsearch.{module}"), name)


for _old, _new in _MOVED_MODULES.items():
    _alias = sys.modules[f"simsearch.{_old}"] = ModuleType(f"simsearch.{_old}")
    vars(_alias)["__getattr__"] = functools.partial(_attribute_of, _new)
