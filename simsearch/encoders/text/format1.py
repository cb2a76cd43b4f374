"""The text encoders of stored format 1. Frozen: stored vectors depend on them."""

import functools
import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simsearch.encoders.text import grams, model_files
from simsearch.encoders.text.ngrams import Ngrams
from simsearch.encoders.text.onnx_model import OnnxModel, Reading
from simsearch.encoders.text.text_model import TextModel, check_weights, longer_than, source_of
from simsearch.errors import warn
from simsearch.numeric.arrays import Array

_ASSUMED_TOKENS = 512
_MARKS_AS_SPACES = dict.fromkeys(map(ord, grams.MARKS), " ")


@dataclass(frozen=True)
class Format1Ngrams(Ngrams):
    """It drops all punctuation, and has no verbatim features."""

    _verbatim_width = 0

    def _grams(self, texts: list[str]) -> dict[str, grams.Grams]:
        folded = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
        return grams.grams_of([text.translate(_MARKS_AS_SPACES) for text in folded])


@dataclass(frozen=True)
class Format1TextModel(TextModel):
    """It reads the pooling and the length from the model's files, and cuts a long text short."""

    def passages(self, values: Array, state: Mapping[str, Any]) -> None:
        return None

    def _embed(self, values: Array, prompt: str, state: Mapping[str, Any]) -> Array:
        model = self._load(state)
        max_tokens = model.reading.max_tokens
        room = max_tokens - int(model.count_tokens([""])[0])
        if cut := len(longer_than(room, values, model)):
            warn(
                f"{cut:,} of these texts are cut after {max_tokens} tokens, as this collection's items were. "
                "Build it again to have long texts read whole."
            )
        return super()._embed(values, prompt, state)

    def _load(self, state: Mapping[str, Any]) -> OnnxModel:
        return _open(source_of(state), state["weights"], os.getpid())


@functools.lru_cache(maxsize=4)
def _open(source: str, weights: str, process: int) -> OnnxModel:
    files = model_files.locate(source)
    pooling = files.stated_pooling() or "mean"
    truncation = files.settings(model_files.TOKENIZER).get("truncation") or {}
    length = files.settings(model_files.LENGTH).get("max_seq_length") or truncation.get("max_length") or _ASSUMED_TOKENS
    paths = filter(Path.is_file, [files.graph, files.graph.with_name("model.onnx_data"), files.tokenizer])
    check_weights(files, model_files.digest(f"{pooling} {length}".encode(), paths), weights)
    return OnnxModel(files, Reading(pooling, length))
