"""Pictures as the embeddings of a pretrained vision model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simsearch import SimsearchError
from simsearch.protocols import setting, step
from simsearch_pictures import files, worker
from simsearch_pictures.opening import fault_in, open_picture, thumbnail

_BATCH = 16  # fills a processor; a larger batch only takes more memory
_SIDE = 768  # twice what most models look at, so that their own resizing decides the result
_NAMED_FAULTS = 10


@dataclass(frozen=True)
class Picture:
    """A picture as the embedding of a pretrained vision model, compared by cosine."""

    accepts = "picture"
    unit = True
    costly = True
    model: str = setting(
        "facebook/dinov2-small", "a Hugging Face vision model, as NAME or NAME@COMMIT, or a folder with one"
    )

    def fit(self, values: Sequence[str | None]) -> dict[str, Any]:
        """Learns nothing from the pictures. It records which weights it uses.

        A state without a version laid every picture on white, and left out a vision model's projection.
        """
        if Path(self.model).is_dir():
            folder = Path(self.model).resolve()
            return {"version": 2, "source": str(folder), "revision": None, "weights": files.fingerprint(folder)}
        source, _, revision = self.model.partition("@")
        folder = files.locate(source, revision or None)
        return {"version": 2, "source": source, "revision": folder.name, "weights": files.fingerprint(folder)}

    def encode(self, values: Sequence[str | None], state: Mapping[str, Any]) -> NDArray[np.float32]:
        """Vectors of length 1, and zeros for an empty cell. A picture that several rows name is encoded once."""
        sources = list(dict.fromkeys(filter(None, values)))
        is_brief = len(sources) <= _BATCH
        with step("Checking pictures", quiet=is_brief):
            _check(sources)
        embedding = _embedding(state)
        parts = []
        with step("Encoding pictures", len(sources), quiet=is_brief) as advance:
            for start in range(0, len(sources) or 1, _BATCH):  # with no picture, it still gives the width
                parts.append(worker.call(embedding, sources[start : start + _BATCH]))
                advance(len(parts[-1]))
        vectors = np.pad(np.concatenate(parts), [(0, 1), (0, 0)])
        rows = {source: row for row, source in enumerate(sources)}
        empty_row = len(sources)
        return vectors[[rows.get(value or "", empty_row) for value in values]]

    def thumbnails(self, values: Sequence[str | None]) -> list[str | None]:
        with step("Making thumbnails", quiet=len(values) <= _BATCH):
            return [worker.call(thumbnail, value) if value else None for value in values]


def _check(sources: list[str]) -> None:
    """Name the faulty pictures together, before the slow work starts."""
    faults = [fault for source in sources if (fault := worker.call(fault_in, source))]
    if len(faults) > _NAMED_FAULTS:
        faults[_NAMED_FAULTS:] = [f"{len(faults) - _NAMED_FAULTS:,} more cannot be used."]
    if faults:
        raise SimsearchError("\n".join(faults))


class _Embedding(NamedTuple):
    """Is called in the worker, which alone imports PyTorch."""

    folder: Path
    weights: str
    device: str
    versioned: bool

    def __call__(self, sources: list[str]) -> NDArray[np.float32]:
        from simsearch_pictures import network

        pictures = (open_picture(source, _SIDE, on_white=not self.versioned) for source in sources)
        return network.load(self.folder, self.weights, self.device, projected=self.versioned).embed(pictures)


def _embedding(state: Mapping[str, Any]) -> _Embedding:
    if moved := os.environ.get("SIMSEARCH_PICTURE_MODEL"):
        folder = files.verified(moved, None, state["weights"])
    else:
        folder = files.verified(state["source"], state["revision"], state["weights"])
    # Not a setting, since those are stored, and a collection may be served on another machine.
    device = os.environ.get("SIMSEARCH_PICTURE_DEVICE", "auto")
    return _Embedding(folder.absolute(), state["weights"], device, "version" in state)
