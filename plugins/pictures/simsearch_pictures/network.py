"""Runs a vision model through transformers. Importing this module takes seconds, and is for the worker alone."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from simsearch import SimsearchError

_SAME_COSINE = 0.9999


class Network:
    """A model with its own preparation of pictures."""

    def __init__(self, folder: Path, device: str, projected: bool) -> None:
        try:
            # Pillow's resizing, so that vectors do not depend on whether torchvision is installed.
            self._prepare = AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)
            model, loading = _model(folder, projected)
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
        trial = Image.radial_gradient("L").convert("RGB")
        try:
            first, second = self.embed([trial, trial])
        except (AttributeError, TypeError, ValueError) as error:
            raise SimsearchError(
                f"The model in {folder} gives no vector for a picture ({error}). Choose another."
            ) from None
        if not first @ second > _SAME_COSINE:
            raise SimsearchError(f"The picture model in {folder} gives one picture different vectors. Choose another.")
        self._width = len(first)

    def embed(self, pictures: Iterable[Image.Image]) -> NDArray[np.float32]:
        """Vectors of length 1, of shape (pictures, width). Only one picture is held at its full size at a time."""
        prepared = [self._prepare(picture, return_tensors="pt")["pixel_values"] for picture in pictures]
        if not prepared:
            return np.zeros((0, self._width), np.float32)
        if len({pixels.shape for pixels in prepared}) == 1:  # some models keep each picture's own shape
            prepared = [torch.cat(prepared)]
        with torch.inference_mode():
            vectors = torch.cat([self._pooled(pixels.to(self._device)) for pixels in prepared])
            return torch.nn.functional.normalize(vectors).cpu().numpy()

    def _pooled(self, pixels: torch.Tensor) -> Any:
        # A model of both pictures and text, such as CLIP, has a method for its picture half.
        run = getattr(self._model, "get_image_features", self._model)
        output = run(pixel_values=pixels)
        if getattr(output, "image_embeds", None) is not None:
            return output.image_embeds.flatten(1)
        if self._has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:  # (pictures, channels, height, width)
            return states.mean(dim=(2, 3))
        if hasattr(getattr(self._model, "embeddings", None), "cls_token"):
            return states[:, 0]
        return states.mean(dim=1)


@functools.lru_cache(maxsize=2)
def load(folder: Path, weights: str, device: str, *, projected: bool) -> Network:
    """Once for each process. The fingerprint `weights` tells apart what one folder held at different times."""
    return Network(folder, device, projected)


def _model(folder: Path, projected: bool) -> Any:
    """(the model, what transformers says of its loading)."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would see a random part of each picture
        config.mask_ratio = 0.0
    # AutoModel drops the head. That is right for a classifier, but a projection makes the embedding.
    name = next(iter(config.architectures or ()), "")
    kind = getattr(transformers, name) if projected and name.endswith("WithProjection") else transformers.AutoModel
    return kind.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )


def _device(name: str) -> torch.device:
    if name != "auto":
        return torch.device(name)
    if torch.cuda.is_available():
        return torch.device("cuda")
    if torch.backends.mps.is_available():
        return torch.device("mps")
    return torch.device("cpu")
