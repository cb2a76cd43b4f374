"""Conformance checks for plugins. This module is public, and does not need pytest."""

from collections.abc import Mapping

from simsearch.registry.lookup import registry
from simsearch.testing import checks

__all__ = ["check_plugin"]


def check_plugin(name: str, *, settings: Mapping[str, object] | None = None) -> None:
    """Run every check on the installed or registered plugin `name`. Raises an AssertionError that lists the failures.

    `settings` is the command line's --set, as a dict. A similarity or an encoder that needs input of a special form
    gives some, at least 8 varied rows, from a method `examples()`. A reader's `examples()` gives files, and
    a re-ranker's or an exporter's gives dicts.
    """
    failures = [
        f"The {offer} fails the {check} check: {problem}"
        for offer in registry().named(name)
        for check, problem in checks.run(offer, settings).items()
        if problem
    ]
    if failures:
        raise AssertionError("\n".join(failures))
