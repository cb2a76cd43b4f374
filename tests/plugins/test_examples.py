"""What holds for every distribution in plugins/. Each has its own tests too."""

import ast
import importlib
import tomllib
from pathlib import Path

import pytest

FOLDERS = sorted(path.parent for path in (Path(__file__).parents[2] / "plugins").glob("*/pyproject.toml"))
PUBLIC = ("simsearch", "simsearch.protocols", "simsearch.testing")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_imports_only_public_names_and_never_has_pip_fetch_simsearch(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert not any("simsearch" in requirement for requirement in project["dependencies"])
    for node in (node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "simsearch":
            assert node.module in PUBLIC
            assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__)
        elif isinstance(node, ast.Import):
            assert all(alias.name in PUBLIC for alias in node.names if alias.name.startswith("simsearch."))
