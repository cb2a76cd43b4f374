"""Running a sentence encoder in ONNX Runtime."""

from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.encoders.text.model_files import ModelFiles
from simsearch.encoders.text.tokenizer import Tokenizer
from simsearch.errors import option, require
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, unit

_BATCH_TOKENS = 1024  # larger batches fall out of the cache, and are slower
_QUIET_TOKENS = 3000  # about a second's work
_ERRORS_ONLY = 3


class Reading(NamedTuple):
    """How a text becomes a vector."""

    pooling: str
    max_tokens: int
    output: str | None = None
    """The name of the graph's output; by default, its first."""
    pools_prompt: bool = True
    lower_case: bool = False
    dimensions: int | None = None


class OnnxModel:
    def __init__(self, files: ModelFiles, reading: Reading) -> None:
        runtime = require("onnxruntime", "text")
        tokenizers = require("tokenizers", "text")
        self.files = files
        self.reading = reading
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side instead
        options.log_severity_level = _ERRORS_ONLY
        try:
            self._session = runtime.InferenceSession(files.graph, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer(tokenizers, files.tokenizer)
        except Exception as error:
            raise files.unusable(error) from None

    @property
    def outputs(self) -> list[str]:
        return [output.name for output in self._session.get_outputs()]

    def count_tokens(self, texts: list[str], *, special: bool = True) -> Array:
        """With `special`, the tokens that mark a text's start and end count too."""
        return np.array([len(ids) for ids in self._ids(texts, special=special)], np.int64)

    def embed(self, texts: list[str], prompt: str) -> Array:
        """Unit vectors for one text or more. A batch holds texts of one length, so nothing is padded."""
        reading = self.reading
        tokens = self._ids([(prompt + text).strip() for text in texts], limit=reading.max_tokens)
        skipped = 0 if reading.pools_prompt or not prompt else self._prompt_length(prompt)
        lengths = np.array([len(ids) for ids in tokens])
        batches = []
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            batch_count = 1 + len(rows) * length // _BATCH_TOKENS
            batches += np.array_split(rows, min(batch_count, len(rows)))

        def run(rows: Array) -> Array:
            states = self._run(np.array([tokens[row] or [0] for row in rows]))
            advance(len(rows))
            return _pool(states, reading.pooling, skipped)[:, : reading.dimensions]

        with progress.step("Embedding text", len(tokens), quiet=bool(lengths.sum() < _QUIET_TOKENS)) as advance:
            vectors = np.concatenate(parallel.run(run, batches))
        return unit(vectors[np.argsort(np.concatenate(batches))].astype(np.float32))

    def _ids(self, texts: list[str], *, special: bool = True, limit: int | None = None) -> list[list[int]]:
        if self.reading.lower_case:
            texts = [text.lower() for text in texts]
        return self._tokenizer.ids(texts, special=special, limit=limit)

    def _prompt_length(self, prompt: str) -> int:
        """Its tokens, and those that mark the start of a text."""
        [marked] = self._ids([prompt.strip()])
        [bare] = self._ids([prompt.strip()], special=False)
        return marked.index(bare[0]) + len(bare) if bare else 0

    def _run(self, tokens: Array) -> Array:
        offered = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
            "position_ids": np.arange(tokens.shape[1]) + np.zeros_like(tokens),
        }
        inputs = {}
        for wanted in self._session.get_inputs():
            if wanted.name not in offered:
                raise self.files.unusable(f"it takes the input {wanted.name!r}, which no sentence encoder does")
            inputs[wanted.name] = offered[wanted.name].astype(np.int32 if "int32" in wanted.type else np.int64)
        try:
            return np.asarray(self._session.run([self.reading.output or self.outputs[0]], inputs)[0])
        except Exception as error:
            advice = option("--set", {"max_tokens": 128})
            raise self.files.unusable(
                f"it failed on a text of {tokens.shape[1]} tokens ({error}). If that is too long for it, give {advice}"
            ) from None


def _pool(states: Array, pooling: str, skipped: int) -> Array:
    """From (texts, tokens, features) to (texts, features), without the first tokens, unless the graph has pooled."""
    if states.ndim == 2:
        return states
    skipped = min(skipped, states.shape[1] - 1)
    states = states[:, skipped:]
    if pooling == "weightedmean":  # by position
        return np.asarray(np.average(states, axis=1, weights=skipped + 1 + np.arange(states.shape[1])))
    if pooling == "cls":
        return states[:, 0]
    if pooling == "last":
        return states[:, -1]
    if pooling == "max":
        return np.asarray(states.max(axis=1))
    return np.asarray(states.mean(axis=1))
