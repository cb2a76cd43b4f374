"""The files that an export may write."""

import os
from pathlib import Path

from simsearch.errors import SimsearchError, option


def check_free(*paths: Path, force: bool) -> None:
    """Before any work, and for all of an export's files, so that it replaces none unless it may replace each."""
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112  (Path's may raise)
            raise SimsearchError(f"{path} is a folder. Give the name of a file to write.")
        if os.path.lexists(path) and not force:
            raise SimsearchError(f"{path} exists. Give {option('--force', True)} to replace it, or another name.")
