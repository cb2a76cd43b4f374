"""Text through a pretrained sentence encoder in ONNX."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from simsearch import progress
from simsearch.encoders.text.model_files import ModelFiles, locate
from simsearch.encoders.text.onnx_model import OnnxModel, Reading
from simsearch.encoders.text.passages import cut
from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Array, factorize
from simsearch.registry.settings import setting

_ASSUMED_TOKENS = 256  # what most sentence encoders were tuned for; a tokenizer's own limit is often a leftover
_SPARE_TOKENS = 4  # a text may take a few more tokens after its prefix than alone
_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")


@dataclass(frozen=True)
class TextModel:
    """Text as the embedding of a pretrained sentence encoder, compared by cosine. `--text-model` selects it."""

    accepts = "text"
    unit = True
    costly = True
    model: str = setting(
        "Xenova/all-MiniLM-L6-v2",
        "a Hugging Face NAME or NAME@REVISION, or a folder, with model.onnx and tokenizer.json",
    )
    max_tokens: int | None = setting(None, "the longest passage; by default what the model states, else 256", least=16)
    pooling: Literal["mean", "cls", "max", "last", "weightedmean"] | None = setting(
        None, "by default what the model states, else mean"
    )
    query_prefix: str | None = setting(None, "put before each query, such as 'query:'; by default the model's prompt")
    item_prefix: str | None = setting(None, "put before each item, such as 'passage:'; by default the model's prompt")

    def fit(self, values: Array) -> dict[str, Any]:
        source = str(Path(self.model).resolve()) if Path(self.model).is_dir() else self.model
        files = locate(source, with_settings=True)
        prompts = (
            _prompt(self.query_prefix, files.stated_prompt("query")),
            _prompt(self.item_prefix, files.stated_prompt("document", "passage", "corpus")),
        )
        output = _output(files, own_pooling=bool(self.pooling) or (any(prompts) and not files.pools_prompt()))
        stated = {
            "pooling": "its own" if output == _POOLED_OUTPUT else self.pooling or files.stated_pooling(),
            "max_tokens": self.max_tokens or files.stated_length(),
        }
        usual = {"pooling": "mean", "max_tokens": min(_ASSUMED_TOKENS, files.most_positions() or _ASSUMED_TOKENS)}
        assumed = {name: usual[name] for name, value in stated.items() if value is None}
        state = {
            "version": 3,
            "source": source if files.revision is None else f"{source.partition('@')[0]}@{files.revision}",
            "weights": files.fingerprint(),
            "assumed": tuple(assumed),
            "prompts": prompts,
            "output": output,
            "pools_prompt": files.pools_prompt(),
            "lower_case": files.lowers_case(),
            "dimensions": files.stated_dimensions(),
            **stated,
            **assumed,
        }
        self._describe(state, assumed)
        return state

    def _describe(self, state: Mapping[str, Any], assumed: Mapping[str, Any]) -> None:
        prefixes = "no prefixes"
        query, item = state["prompts"]
        if query or item:
            prefixes = f"the prefixes {query!r} for queries and {item!r} for items"
        note = (
            f"The text model {state['source']} reads passages of up to {state['max_tokens']} tokens, "
            f"with {state['pooling']} pooling and {prefixes}."
        )
        if assumed:
            note += f" Its files do not state {' or '.join(assumed)}, so this was assumed: {option('--set', assumed)}."
        progress.note(note)

    def encode(self, values: Array, state: Mapping[str, Any]) -> Array:
        return self._embed(values, state["prompts"][1], state)

    def encode_queries(self, values: Array, state: Mapping[str, Any]) -> Array:
        return self._embed(values, state["prompts"][0], state)

    def passages(self, values: Array, state: Mapping[str, Any]) -> list[list[tuple[int, int]]] | None:
        model = self._load(state)
        max_tokens = model.reading.max_tokens
        room = max_tokens - int(model.count_tokens(list(state["prompts"])).max())
        if room <= 2 * _SPARE_TOKENS:
            raise SimsearchError(f"The prefixes leave no room for a text in {max_tokens} tokens. Raise max_tokens.")
        from semantic_text_splitter import TextSplitter

        def count(text: str) -> int:
            return int(model.count_tokens([text], special=False)[0])

        def fits(text: str) -> bool:
            return not longer_than(room, [text], model)

        splitter = TextSplitter.from_callback(count, room - _SPARE_TOKENS)
        spans = [cut(text or "", splitter.chunk_indices, fits) for text in values]
        return [own if len(own) > 1 else [] for own in spans]

    def _embed(self, values: Array, prompt: str, state: Mapping[str, Any]) -> Array:
        """An empty text gets zeros."""
        texts, codes = factorize((text or "").strip() for text in values)
        vectors = self._load(state).embed(texts.tolist() or [""], prompt)[: len(texts)]
        vectors[~texts.astype(bool)] = 0
        return np.asarray(vectors[codes])

    def _load(self, state: Mapping[str, Any]) -> OnnxModel:
        reading = Reading(**{name: state[name] for name in Reading._fields})
        return _open(source_of(state), state["weights"], reading, os.getpid())


def _prompt(given: str | None, stated: str) -> str:
    """A model's own is used to the letter. The user's gets a space after it, which a shell would lose."""
    if given is None:
        return stated
    return f"{given.strip()} ".lstrip()


def _output(files: ModelFiles, *, own_pooling: bool) -> str:
    """The graph's pooled vector, which has been through every layer, unless the tokens' states must be pooled here."""
    outputs = OnnxModel(files, Reading("mean", _ASSUMED_TOKENS)).outputs
    if _POOLED_OUTPUT in outputs and not own_pooling:
        return _POOLED_OUTPUT
    if layers := files.further_layers():
        raise files.unusable(
            f"it has a {layers[0]} layer, which only a graph's output {_POOLED_OUTPUT} would go through. "
            "Choose an export with that output, and leave the pooling to it"
        )
    return next((name for name in _TOKEN_OUTPUTS if name in outputs), outputs[0])


def longer_than(most: int, texts: Array | list[str], model: OnnxModel) -> list[int]:
    """The rows with more tokens than that. No token is shorter than a byte, so short texts need no counting."""
    rows = [row for row, text in enumerate(texts) if text and len(text.encode(errors="replace")) >= most]
    if not rows:
        return []
    counts = model.count_tokens([texts[row] for row in rows], special=False)
    return [row for row, count in zip(rows, counts, strict=True) if count > most]


@functools.lru_cache(maxsize=4)
def _open(source: str, weights: str, reading: Reading, process: int) -> OnnxModel:
    """One session for each process: ONNX Runtime's does not survive a fork."""
    files = locate(source)
    check_weights(files, files.fingerprint(), weights)
    return OnnxModel(files, reading)


def source_of(state: Mapping[str, Any]) -> str:
    return os.environ.get("SIMSEARCH_TEXT_MODEL") or str(state["source"])


def check_weights(files: ModelFiles, found: str, wanted: str) -> None:
    if found != wanted:
        raise SimsearchError(
            f"The text model at {files.source} has other weights than those that the collection was built with "
            f"(SHA-256 {found[:12]}, not {wanted[:12]}). Point SIMSEARCH_TEXT_MODEL at a folder with the original "
            "files, or build again."
        )
