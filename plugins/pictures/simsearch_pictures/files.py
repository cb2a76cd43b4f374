"""Finds a model's files, in a folder or on Hugging Face, and fingerprints them."""

import functools
import hashlib
from pathlib import Path

import huggingface_hub

from simsearch import SimsearchError
from simsearch.protocols import step
from simsearch_pictures import worker

# Safetensors only: the older weight files are pickles, which can run code.
_FILES = ("config.json", "preprocessor_config.json", "processor_config.json", "model*.safetensors*")


def locate(source: str, revision: str | None) -> Path:
    """The folder of a model. A download is named after its commit."""
    if Path(source).is_dir():
        return Path(source)
    if Path(source).is_absolute() or source.startswith("."):
        raise SimsearchError(
            f"The picture model's folder {source} does not exist. If it moved, set SIMSEARCH_PICTURE_MODEL to it."
        )
    try:
        with step(f"Fetching {source}"):
            return worker.call(_download, source, revision)  # where its progress bars are not seen
    except SimsearchError as error:
        reason = str(error)
        raise SimsearchError(
            f"The picture model {source!r} is not a folder, and could not be fetched from Hugging Face "
            f"({reason}). Check the name and the network, or give a folder."
        ) from None


@functools.lru_cache(maxsize=8)
def verified(source: str, revision: str | None, weights: str) -> Path:
    """The folder that holds the very files that a collection was built with. The network is the last resort."""
    folder = _downloaded(source, revision)
    if folder and fingerprint(folder) == weights:
        return folder
    folder = locate(source, revision)
    found = fingerprint(folder)
    if found != weights:
        raise SimsearchError(
            f"The picture model at {source} has other weights than those that the collection was built with "
            f"(SHA-256 {found[:12]}, not {weights[:12]}). Point SIMSEARCH_PICTURE_MODEL at a folder with the "
            "original files, or build again."
        )
    return folder


def fingerprint(folder: Path) -> str:
    """Covers the weights, and the settings that prepare a picture for them."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _download(source: str, revision: str | None) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(source, revision=revision, allow_patterns=list(_FILES)))
    except Exception as error:
        raise SimsearchError(str(error).strip().partition("\n")[0]) from None


def _downloaded(source: str, revision: str | None) -> Path | None:
    if revision is None:
        return None
    config = huggingface_hub.try_to_load_from_cache(source, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None
