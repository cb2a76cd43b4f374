"""Pins what programs may rely on. After adding to it, run this file as a script to write public_surface.txt again."""

import dataclasses
import functools
import importlib
import inspect
from pathlib import Path

import typer

import simsearch
from simsearch import Collection, ItemBatch, Model
from simsearch.cli import app
from simsearch.collection.results import Result
from simsearch.registry.builtin import simsearch_commands
from simsearch.registry.lookup import CORE, registry
from simsearch.registry.settings import settings_of
from simsearch.training.plan import BuildSettings

PINNED = Path(__file__).with_name("public_surface.txt")
MADE_BY_US = (Collection, ItemBatch, Model, Result)  # their constructors are private


def signature(function):
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(parameters))


def members(name, cls):
    if not issubclass(cls, MADE_BY_US) and (dataclasses.is_dataclass(cls) or cls.__module__ == "simsearch.estimators"):
        yield name + signature(cls)
    own = [base for base in cls.__mro__ if base.__module__.startswith("simsearch")]
    for attribute in sorted({key for base in own for key in (*vars(base), *inspect.get_annotations(base))}):
        value = getattr(cls, attribute, None)
        if not attribute.startswith("_") and not attribute.endswith("_request"):  # scikit-learn adds those
            is_method = callable(value) and not isinstance(value, property | functools.cached_property)
            yield f"{name}.{attribute}{signature(value) if is_method else ''}"


def python_names():
    for module in ("simsearch", "simsearch.estimators", "simsearch.protocols", "simsearch.testing"):
        for name in importlib.import_module(module).__all__:
            value, name = getattr(importlib.import_module(module), name), f"{module}.{name}"
            yield name + (signature(value) if inspect.isfunction(value) else "")
            if inspect.isclass(value):
                yield from members(name, value)


def commands():
    group = typer.main.get_command(app)
    for name in (entry.name for entry in simsearch_commands()):
        for place, parameter in enumerate(group.commands[name].params):
            flag = parameter.opts[0]
            yield f"simsearch {name} {flag if flag.startswith('-') else f'argument {place + 1}'}"


def plugins():
    for offer in registry().offers:
        if offer.distribution == CORE and offer.kind != "command":
            yield f"{offer.kind} {offer.name}"
            yield from (f"{offer.kind} {offer.name} --set {key}" for key in settings_of(offer.load()))
    yield from (f"build --set {key}" for key in settings_of(BuildSettings))


def routes():
    schema = simsearch.create_app(simsearch.Collection.build(["a", "b"]), writable=True).openapi()
    return [f"{method.upper()} {path}" for path, methods in schema["paths"].items() for method in methods]


def surface():
    return sorted({*python_names(), *commands(), *plugins(), *routes()})


def test_the_public_surface_is_the_pinned_one():
    assert surface() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
