"""Holds docs/plugins.md to its word on the private modules that built-in plugins import."""

import ast
import importlib.util
import re
from pathlib import Path

import pytest

from simsearch.registry.lookup import CORE, registry

PAGE = Path(__file__).parents[2] / "docs" / "plugins.md"
# The public names' homes, and helpers that give a plugin nothing that it could not write for itself.
OPEN = ("protocols", "errors", "progress", "registry.settings", "numeric")
HOMES = {
    "similarity": "similarities",
    "learner": "learners",
    "encoder": "encoders",
    "index": "index",
    "reader": "tables",
    "exporter": "export",
}


def within(module, packages):
    return any(f"{module}.".startswith(f"simsearch.{package}.") for package in packages)


def imported_by(module):
    """Inside functions too."""
    for node in ast.walk(ast.parse(Path(importlib.util.find_spec(module).origin).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("simsearch."))
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("simsearch"):
            is_package = importlib.util.find_spec(node.module).submodule_search_locations is not None
            for alias in node.names:
                if is_package and importlib.util.find_spec(f"{node.module}.{alias.name}"):
                    yield f"{node.module}.{alias.name}"
                elif node.module != "simsearch":
                    yield node.module


def private_imports(kind):
    """Those of the kind's built-ins, and of the helpers in their own package that they use."""
    modules = [offer.target.partition(":")[0] for offer in registry().offers_of(kind) if offer.distribution == CORE]
    own = [module for module in modules if within(module, [HOMES[kind]])]
    found = set()
    for module in own:
        for other in set(imported_by(module)):
            if not within(other, [HOMES[kind], *OPEN]):
                found.add(other.removeprefix("simsearch."))
            elif within(other, [HOMES[kind]]) and other not in own:
                own.append(other)
    return found


@pytest.mark.parametrize("kind", HOMES)
def test_built_ins_import_no_private_module_that_the_manual_does_not_name(kind):
    (row,) = re.findall(rf"^\| `{HOMES[kind]}/` \|([^|]*)\|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    named = set(re.findall(r"`([\w.]+)`", row))
    assert private_imports(kind) <= named
    assert all(importlib.util.find_spec(f"simsearch.{module}") for module in named)
