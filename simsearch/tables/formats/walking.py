"""The files in a folder, by their paths within it, in order."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = list[tuple[Path, "GitIgnoreSpec"]]
"""Each .gitignore that applies, with its folder, the nearest last."""


def all_files(root: Path) -> list[str]:
    """Through links too, as folders of pictures are often put together."""
    return _walk(root, lambda path, is_folder: not (is_folder and _is_link_cycle(path)))


def own_files(root: Path) -> tuple[list[str], list[str]]:
    """(the files that no .gitignore names, the links that lead out of the folder and were not followed)."""
    top = root.resolve()
    rules = {top: _rules_above(top) + _rules_in(top)}
    outward = []

    def is_wanted(path: Path, is_folder: bool) -> bool:
        if _is_ignored(path, is_folder, rules[path.parent]):
            return False
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(top):
            outward.append(path.relative_to(top).as_posix())
            return False
        if is_folder:
            rules[path] = rules[path.parent] + _rules_in(path)
        return not (is_folder and _is_link_cycle(path))

    names = _walk(top, is_wanted)
    return names, sorted(outward)


def _walk(root: Path, is_wanted: Callable[[Path, bool], bool]) -> list[str]:
    """Hidden files are what other programs leave behind."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        subfolders[:] = [name for name in subfolders if _is_visible(name) and is_wanted(here / name, True)]
        prefix = here.relative_to(root)
        found += [(prefix / name).as_posix() for name in names if _is_visible(name) and is_wanted(here / name, False)]
    return sorted(found)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "@eaDir")


def _is_link_cycle(folder: Path) -> bool:
    """Whether it is a link back to a folder on the way to it."""
    if not folder.is_symlink():
        return False
    return any(parent.resolve().is_relative_to(folder.resolve()) for parent in folder.parents)


def _rules_in(folder: Path) -> _Rules:
    file = folder / ".gitignore"
    if not file.is_file():
        return []
    from pathspec import GitIgnoreSpec

    return [(folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines()))]


def _rules_above(top: Path) -> _Rules:
    """Those of the repository that the folder is in, unless they ignore it all: it was asked for by name."""
    rules: _Rules = []
    folder = top
    while not (folder / ".git").exists():
        if folder == folder.parent:
            return []
        folder = folder.parent
        rules = _rules_in(folder) + rules
    return [] if _is_ignored(top / "any", False, rules) else rules


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
