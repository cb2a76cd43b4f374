"""Pins the keys that each command prints with --json. A command may gain keys, and never loses one."""

import json
from pathlib import Path

PINNED = json.loads(Path(__file__).with_name("json_keys.json").read_text())
USERS_OWN = {"fields", "columns", "other_columns", "weights", "explanation", "settings", "checks"}


def key_paths(value, prefix=""):
    """Such as "hits.score". The keys under some are the user's columns or a plugin's settings, and are passed over."""
    if isinstance(value, list):
        return {path for each in value for path in key_paths(each, prefix)}
    if not isinstance(value, dict):
        return set()
    paths = {prefix + key for key in value}
    for key in value.keys() - USERS_OWN:
        paths |= key_paths(value[key], f"{prefix}{key}.")
    return paths


def test_every_pinned_key_is_still_printed(cli, planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, labels = planted(120, 3)
    lines = [f"{x},{y},{z},{label}\n" for (x, y, z), label in zip(rows, labels, strict=True)]
    Path("rows.csv").write_text("x,y,z,label\n" + "".join(lines))
    pairs = [f"{row},{row + 1},{1 if labels[row] == labels[row + 1] else -1}\n" for row in range(40)]
    Path("pairs.csv").write_text("id_a,id_b,label\n" + "".join(pairs))

    for command, pinned in PINNED.items():  # in order: each works on what those before it made
        printed = key_paths(cli(*command.split(), "--json").lines)
        assert set(pinned) - printed == set(), command
