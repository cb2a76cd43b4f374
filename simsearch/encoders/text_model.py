"""Text through a pretrained sentence encoder in ONNX."""

import functools
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simsearch import parallel, progress
from simsearch.arrays import Array, factorize, unit
from simsearch.errors import SimsearchError, require
from simsearch.settings import setting

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_FILES = (
    *_GRAPHS,
    *(f"{graph}_data" for graph in _GRAPHS),
    "tokenizer.json",
    _POOLING,
    "sentence_bert_config.json",
    "modules.json",
)
_POOLING_MODES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "last"}
_BATCH_TOKENS = 1024


@dataclass(frozen=True)
class TextModel:
    """Text as the embedding of a pretrained sentence encoder, compared by cosine. `--text-model` selects it."""

    accepts = "text"
    unit = True
    keep = True
    model: str = setting(
        "Xenova/all-MiniLM-L6-v2", "a Hugging Face name, or a folder, with model.onnx and tokenizer.json"
    )

    def fit(self, values: Array) -> dict[str, Any]:
        source = str(Path(self.model).resolve()) if Path(self.model).is_dir() else self.model
        return {"source": source, "weights": _open(source, os.getpid()).fingerprint}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Array:
        source = os.environ.get("SIMSEARCH_TEXT_MODEL", state["source"])
        encoder = _open(source, os.getpid())
        if encoder.fingerprint != state["weights"]:
            raise SimsearchError(
                f"The text model at {source} has other weights than those that the collection was built with "
                f"(SHA-256 {encoder.fingerprint[:12]}, not {state['weights'][:12]}). Point SIMSEARCH_TEXT_MODEL at a "
                "folder with the original files, or build again."
            )
        texts, codes = factorize((text or "").strip() for text in values)
        embedded: Array = encoder.embed(texts.tolist())[codes]
        return embedded


@functools.lru_cache(maxsize=4)
def _open(source: str, process: int) -> "_SentenceEncoder":
    """One session for each process: ONNX Runtime's does not survive a fork."""
    return _SentenceEncoder(source, _locate(source))


def _locate(source: str) -> Path:
    if Path(source).is_dir():
        return Path(source)
    if Path(source).is_absolute() or source.startswith("."):
        raise SimsearchError(
            f"The text model's folder {source} does not exist. If it moved, set SIMSEARCH_TEXT_MODEL to it."
        )
    hub = require("huggingface_hub", "text")
    cached = [
        hub.try_to_load_from_cache(source, name) if source.count("/") < 2 else None
        for name in (*_GRAPHS, "tokenizer.json")
    ]
    if isinstance(cached[-1], str) and any(isinstance(graph, str) for graph in cached[:-1]):
        return Path(cached[-1]).parent
    try:
        with progress.step(f"Downloading {source}"):
            return Path(hub.snapshot_download(source, allow_patterns=list(_FILES)))
    except Exception as error:
        raise SimsearchError(
            f"The text model {source!r} is not a folder, and could not be fetched from Hugging Face "
            f"({str(error).splitlines()[0]}). Check the name and the network, or give a folder."
        ) from None


class _SentenceEncoder:
    def __init__(self, source: str, folder: Path) -> None:
        runtime, tokenizers = require("onnxruntime", "text"), require("tokenizers", "text")
        graph = next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)
        if graph is None or not (folder / "tokenizer.json").is_file():
            raise SimsearchError(
                f"The text model {source} needs tokenizer.json, and model.onnx or onnx/model.onnx. "
                "Choose an ONNX export, such as Xenova/all-MiniLM-L6-v2."
            )
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3  # batches run side by side instead
        try:
            self._session = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
            self._pooling, longest = _pooling(folder), _longest(folder)
        except Exception as error:
            raise SimsearchError(f"The text model {source} cannot be used: {error}") from None
        self._truncation = tokenizers.Truncation(longest)
        digest = hashlib.sha256(f"{self._pooling} {longest}".encode())
        for path in (graph, graph.with_name("model.onnx_data"), folder / "tokenizer.json"):
            if path.is_file():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        self.fingerprint = digest.hexdigest()

    def embed(self, texts: list[str]) -> Array:
        """Unit vectors, and zeros for an empty text. A batch holds texts of one length, so nothing is padded."""
        encodings = self._tokenizer.encode_batch(texts or [""], padding=None, truncation=self._truncation)
        tokens = [encoding.ids for encoding in encodings]
        lengths = np.array([len(ids) for ids in tokens])
        batches = []
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            batches += np.array_split(rows, min(len(rows), 1 + len(rows) * length // _BATCH_TOKENS))

        def run(rows: Array) -> Array:
            vectors = self._run(np.array([tokens[row] for row in rows], dtype=np.int64))
            advance(len(rows))
            return vectors

        with progress.step("Embedding text", len(tokens), quiet=len(tokens) < 200) as advance:
            vectors = np.concatenate(parallel.run(run, batches))[np.argsort(np.concatenate(batches))]
        return unit(vectors[: len(texts)].astype(np.float32) * np.array([bool(text) for text in texts], bool)[:, None])

    def _run(self, tokens: Array) -> Array:
        offered = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        offered["position_ids"] = np.arange(tokens.shape[1]) + np.zeros_like(tokens)
        inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        states: Array = self._session.run(None, inputs)[0]
        if states.ndim == 2:  # the graph pools by itself
            return states
        pooled = {"cls": states[:, 0], "last": states[:, -1], "max": states.max(axis=1), "mean": states.mean(axis=1)}
        return np.asarray(pooled[self._pooling])


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


def _pooling(folder: Path) -> str:
    """The pooling that the model's files ask for; the mean when they say nothing."""
    if any(module["type"].endswith("Dense") for module in _read(folder / "modules.json")):
        raise ValueError("it has a Dense layer after pooling, which is not in its ONNX graph")
    config = _read(folder / _POOLING)
    asked = [key.removeprefix("pooling_mode_") for key, on in config.items() if key.startswith("pooling_mode_") and on]
    modes = [_POOLING_MODES.get(mode, mode) for mode in asked or [config.get("pooling_mode", "mean")]]
    if len(modes) > 1 or modes[0] not in _POOLING_MODES.values():
        raise ValueError(f"it pools by {' and '.join(modes)}; only one of cls, mean, max and last is supported")
    return str(modes[0])


def _longest(folder: Path) -> int:
    stated = _read(folder / "sentence_bert_config.json").get("max_seq_length")
    return int(stated or (_read(folder / "tokenizer.json").get("truncation") or {}).get("max_length") or 512)
