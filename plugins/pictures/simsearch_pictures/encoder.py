"""Pictures as the embeddings of a pretrained vision model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simsearch.protocols import setting, step
from simsearch_pictures import files
from simsearch_pictures.opening import check_pictures, open_picture, thumbnail

if TYPE_CHECKING:
    from simsearch_pictures.network import Network

_BATCH = 16  # fills a processor; a larger batch only takes more memory
_SIDE = 768  # twice what most models look at, so that their own resizing decides the result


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
        """Learns nothing from the pictures. It records which weights it uses."""
        if Path(self.model).is_dir():
            folder = Path(self.model).resolve()
            return {"source": str(folder), "revision": None, "weights": files.fingerprint(folder)}
        source, _, revision = self.model.partition("@")
        folder = files.locate(source, revision or None)
        return {"source": source, "revision": folder.name, "weights": files.fingerprint(folder)}

    def encode(self, values: Sequence[str | None], state: Mapping[str, Any]) -> NDArray[np.float32]:
        """Vectors of length 1, and zeros for an empty cell. A picture that several rows name is encoded once."""
        sources = list(dict.fromkeys(filter(None, values)))
        is_brief = len(sources) <= _BATCH
        with step("Checking pictures", quiet=is_brief):
            check_pictures(sources)
        network = _network(state)
        vectors = np.zeros((len(sources) + 1, network.width), np.float32)
        with step("Encoding pictures", len(sources), quiet=is_brief) as advance:
            for start in range(0, len(sources), _BATCH):
                batch = [open_picture(source, _SIDE) for source in sources[start : start + _BATCH]]
                vectors[start : start + len(batch)] = network.embed(batch)
                advance(len(batch))
        rows = {source: row for row, source in enumerate(sources)}
        empty_row = len(sources)
        return vectors[[rows.get(value or "", empty_row) for value in values]]

    def thumbnails(self, values: Sequence[str | None]) -> list[str | None]:
        with step("Making thumbnails", quiet=len(values) <= _BATCH):
            return [thumbnail(value) if value else None for value in values]


def _network(state: Mapping[str, Any]) -> "Network":
    if moved := os.environ.get("SIMSEARCH_PICTURE_MODEL"):
        folder = files.verified(moved, None, state["weights"])
    else:
        folder = files.verified(state["source"], state["revision"], state["weights"])
    from simsearch_pictures import network

    # Not a setting, since those are stored, and a collection may be served on another machine.
    return network.load(folder, state["weights"], os.environ.get("SIMSEARCH_PICTURE_DEVICE", "auto"))
