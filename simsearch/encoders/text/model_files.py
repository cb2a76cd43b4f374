"""A text model's files: fetching them whole, what they say of the model, and a fingerprint of its weights."""

import hashlib
import json
import mmap
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simsearch import progress
from simsearch.errors import SimsearchError, listed, option, require

_GRAPHS = ("onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
LENGTH = "sentence_bert_config.json"
_MODULES = "modules.json"
_PROMPTS = "config_sentence_transformers.json"
_TOKENIZER_SETTINGS = "tokenizer_config.json"
_NETWORK = "config.json"
_SETTINGS = ("*_Pooling/config.json", LENGTH, _MODULES, _PROMPTS, _TOKENIZER_SETTINGS, _NETWORK)
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
_NO_LIMIT = 10**9  # a tokenizer without one states a larger number
_POOLING_MODES = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",  # the same direction
    "weightedmean_tokens": "weightedmean",
    "max_tokens": "max",
    "lasttoken": "last",
}
# How a graph's protobuf names a file of weights: the key "location", then the name's length and the name.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


@dataclass(frozen=True)
class ModelFiles:
    source: str
    folder: Path
    revision: str | None = None
    """The commit, if it came from Hugging Face."""

    @property
    def tokenizer(self) -> Path:
        return self.folder / TOKENIZER

    @property
    def graph(self) -> Path:
        graphs = [self.folder / name for name in _GRAPHS]
        return next((graph for graph in graphs if graph.is_file()), graphs[0])

    def external_weights(self) -> list[Path]:
        """The files that the graph keeps its tensors in, under whatever names."""
        if not self.graph.is_file() or not self.graph.stat().st_size:
            return []
        with self.graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
            names = {graph[found.end() : found.end() + ord(found[1])] for found in _LOCATION.finditer(graph)}
        return [self.graph.parent / name.decode(errors="replace") for name in sorted(names)]

    def missing(self) -> list[str]:
        needed = [self.graph, self.tokenizer, *self.external_weights()]
        return [path.relative_to(self.folder).as_posix() for path in needed if not path.is_file()]

    def fingerprint(self) -> str:
        return digest(b"", [self.graph, *self.external_weights(), self.tokenizer])

    def stated_pooling(self) -> str | None:
        config = self._pooling_settings()
        prefix = "pooling_mode_"
        asked = [key.removeprefix(prefix) for key, on in config.items() if key.startswith(prefix) and on]
        if not asked and "pooling_mode" in config:
            stated = config["pooling_mode"]
            asked = stated if isinstance(stated, list) else [stated]
        modes = [str(_POOLING_MODES.get(mode, mode)) for mode in asked]
        if len(modes) > 1 or not set(modes) <= set(_POOLING_MODES.values()):
            advice = option("--set", {"pooling": "mean"})
            raise self.unusable(f"it pools by {' and '.join(modes)}. Choose cls, mean, max or last, as in {advice}")
        return modes[0] if modes else None

    def pools_prompt(self) -> bool:
        return bool(self._pooling_settings().get("include_prompt", True))

    def stated_length(self) -> int | None:
        """Later sentence-transformers save it with the tokenizer. In any other export, that limit is a leftover."""
        length = self.settings(LENGTH).get("max_seq_length")
        if not length and self.settings(_MODULES):
            length = self.settings(_TOKENIZER_SETTINGS).get("model_max_length")
            length = length and min(length, self.most_positions() or length)
        return int(length) if length and length < _NO_LIMIT else None

    def most_positions(self) -> int | None:
        length = self.settings(_NETWORK).get("max_position_embeddings")
        return int(length) if length else None

    def stated_prompt(self, *names: str) -> str:
        """The first prompt that it has under those names, or else its default one."""
        config = self.settings(_PROMPTS)
        prompts = config.get("prompts") or {}
        found = (prompts.get(name) for name in (*names, config.get("default_prompt_name")))
        return str(next(filter(None, found), ""))

    def stated_dimensions(self) -> int | None:
        """How many of the leading ones to keep."""
        dimensions = self.settings(_PROMPTS).get("truncate_dim")
        return int(dimensions) if dimensions else None

    def lowers_case(self) -> bool:
        return bool(self.settings(LENGTH).get("do_lower_case"))

    def further_layers(self) -> list[str]:
        """The modules, such as Dense, that pooling the tokens' states would leave out."""
        return [kind for kind in self._modules() if kind not in _PLAIN_MODULES]

    def _modules(self) -> dict[str, str]:
        """The folder of each kind of module."""
        return {each.get("type", "").rpartition(".")[2]: each.get("path", "") for each in self.settings(_MODULES)}

    def _pooling_settings(self) -> Any:
        return self.settings(f"{self._modules().get('Pooling') or '1_Pooling'}/config.json")

    def unusable(self, reason: object) -> SimsearchError:
        return SimsearchError(f"The text model {self.source} cannot be used: {reason}.")

    def settings(self, name: str) -> Any:
        path = self.folder / name
        try:
            return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
        except ValueError as error:
            raise self.unusable(f"its {name} is not JSON ({error})") from None


def digest(start: bytes, paths: Iterable[Path]) -> str:
    digest = hashlib.sha256(start)
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def locate(source: str, *, with_settings: bool = False) -> ModelFiles:
    """A folder, or NAME or NAME@REVISION on Hugging Face.

    Cached weights are used with no network. But only the hub knows whether a cached model lacks its files of
    settings because it has none, or because a download broke off, so `with_settings` asks it.
    """
    if Path(source).is_dir():
        files = ModelFiles(source, Path(source))
    elif Path(source).is_absolute() or source.startswith("."):
        raise SimsearchError(
            f"The text model's folder {source} does not exist. If it moved, set SIMSEARCH_TEXT_MODEL to it."
        )
    else:
        files = _from_hub(source, with_settings)
    if missing := files.missing():
        raise SimsearchError(
            f"The text model {source} lacks {listed(missing)}. It needs tokenizer.json, and model.onnx or "
            "onnx/model.onnx with all its weights. Choose an ONNX export, such as Xenova/all-MiniLM-L6-v2."
        )
    return files


def _from_hub(source: str, with_settings: bool) -> ModelFiles:
    hub = require("huggingface_hub", "text")
    name, _, asked = source.partition("@")

    def snapshot(folder: str | Path) -> ModelFiles:
        return ModelFiles(source, Path(folder), Path(folder).name)

    try:
        cached = hub.try_to_load_from_cache(name, TOKENIZER, revision=asked or None)
        files = snapshot(Path(cached).parent) if isinstance(cached, str) else None
        whole = files is not None and not files.missing()
        if files is not None and whole and not with_settings:
            return files
        revision = files.revision if files else asked or None
        with progress.step(f"Downloading {source}", quiet=whole):
            wanted = [*_GRAPHS, TOKENIZER, *_SETTINGS]
            bar = _no_bar(hub.utils.tqdm) if whole else None
            files = snapshot(hub.snapshot_download(name, revision=revision, allow_patterns=wanted, tqdm_class=bar))
            if weights := files.missing():
                hub.snapshot_download(name, revision=files.revision, allow_patterns=weights)
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise SimsearchError(
            f"The text model {source!r} is not a folder, and could not be fetched from Hugging Face ({reason}). "
            "Check the name, any @revision and the network, or give a folder."
        ) from None
    return files


def _no_bar(bar: Any) -> type:
    """The hub's progress bar, hidden: it would show at every build, even with nothing to fetch."""

    def hidden(self: Any, *arguments: Any, **options: Any) -> None:
        bar.__init__(self, *arguments, **options | {"disable": True})

    return type("NoBar", (bar,), {"__init__": hidden})
