"""Runs a vision model through transformers. Importing this module takes seconds."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor
from transformers.utils import logging

from simsearch import SimsearchError


class Network:
    """A model with its own preparation of pictures."""

    def __init__(self, folder: Path, device: str) -> None:
        try:
            with _quiet():
                # Pillow's resizing, so that vectors do not depend on whether torchvision is installed.
                self._prepare = AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)
                model, loading = AutoModel.from_pretrained(
                    folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
                )
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise SimsearchError(
                f"The picture model in {folder} cannot be used ({reason}). "
                "Choose a vision model with safetensors weights, such as facebook/dinov2-small."
            ) from None
        # transformers fills missing weights at random. A classifier's files often lack just the pooler.
        missing = sorted(loading["missing_keys"])
        self._has_pooler = not any("pooler" in name for name in missing)
        if others := [name for name in missing if "pooler" not in name and "mask_token" not in name]:
            raise SimsearchError(f"The picture model in {folder} lacks the weights {others[0]}. Choose another.")
        try:
            self._device = _device(device)
            self._model = model.to(self._device).eval()
        except (RuntimeError, AssertionError) as error:
            raise SimsearchError(f"The device {device!r} cannot be used ({error}). Use cpu or auto.") from None
        self.width = self.embed([Image.new("RGB", (64, 64))]).shape[1]

    def embed(self, pictures: list[Image.Image]) -> NDArray[np.float32]:
        """Vectors of length 1, of shape (pictures, width)."""
        prepared = [self._prepare(picture, return_tensors="pt")["pixel_values"] for picture in pictures]
        if len({pixels.shape for pixels in prepared}) == 1:  # some models keep each picture's own shape
            prepared = [torch.cat(prepared)]
        with torch.inference_mode():
            vectors = torch.cat([self._pooled(pixels.to(self._device)) for pixels in prepared])
            return torch.nn.functional.normalize(vectors).cpu().numpy()

    def _pooled(self, pixels: torch.Tensor) -> Any:
        # A model of both pictures and text, such as CLIP, has a method for its picture half.
        run = getattr(self._model, "get_image_features", self._model)
        output = run(pixel_values=pixels)
        if self._has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:  # (pictures, channels, height, width)
            return states.mean(dim=(2, 3))
        if hasattr(getattr(self._model, "embeddings", None), "cls_token"):
            return states[:, 0]
        return states.mean(dim=1)


@functools.lru_cache(maxsize=2)
def load(folder: Path, weights: str, device: str) -> Network:
    """Once for each process. The fingerprint `weights` tells apart what one folder held at different times."""
    return Network(folder, device)


def _device(name: str) -> torch.device:
    if name != "auto":
        return torch.device(name)
    if torch.cuda.is_available():
        return torch.device("cuda")
    if torch.backends.mps.is_available():
        return torch.device("mps")
    return torch.device("cpu")


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers would print a bar and a report for every query."""
    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
