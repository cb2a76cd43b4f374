"""Commands that take a collection to other software, and the one that lists and checks plugins."""

import contextlib
import dataclasses
import inspect
import json
import sys
from typing import Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import after_storing, emit, say, show_facts, show_table
from simsearch.errors import SimsearchError, listed
from simsearch.registry.lookup import CORE, registry
from simsearch.registry.offers import KINDS, Offer
from simsearch.registry.settings import Setting, parse_assignments, settings_of

Name = Annotated[str | None, Argument(metavar="NAME", help="A plugin of any kind; by default, all.")]
Check = Annotated[bool, Option("--check", help="Run the conformance checks. Exits with 2 if one fails.")]
CheckSettings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting to check NAME with; repeats.")
]
PluginLine = dict[str, Any]
"""A line of `plugins --json`."""


def export(
    folder: options.Folder,
    format: Annotated[str, Option(metavar="NAME", help="matrix, vectors, faiss, pgvector or a plugin.")],
    out: Annotated[str, Option(metavar="TARGET", help="The file to write, or postgresql://USER@HOST/DATABASE.")],
    table: Annotated[str | None, Option(metavar="NAME", help="pgvector's table; by default, items.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the file, or the table's rows.")] = False,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Write out the matrix, the vectors, an index or an SQL table."""
    collection = simsearch.Collection.open(folder)
    facts = collection.export(format, out, table=table, force=force, settings=parse_assignments(settings))
    with after_storing():
        if as_json:
            emit(facts)
        else:
            show_facts(facts)


def plugins(
    name: Name = None, check: Check = False, settings: CheckSettings = None, as_json: options.Json = False
) -> None:
    """List the plugins, built-in ones too, or show one's settings."""
    if settings and not (name and check):
        raise SimsearchError("--set gives the settings to check a plugin with. Give NAME and --check with it.")
    # What a plugin prints must not end up among the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        lines = _gather(name, check, parse_assignments(settings))
    if as_json:
        for line in lines:
            emit(line)
    elif name is None:
        _show_all(lines, check)
    else:
        for number, line in enumerate(lines):
            if number:
                say()
            _show_one(line)
    failed = dict.fromkeys(line["name"] for line in lines if line["error"])
    if check and failed:
        raise SimsearchError(f"The checks did not pass for {listed(failed)}.")


def _gather(name: str | None, check: bool, settings: dict[str, str]) -> list[PluginLine]:
    found = registry()
    broken = [bad for bad in found.failures if name in (None, bad.name, bad.distribution)]
    if name is None:  # --help lists the built-in commands
        offers = [offer for offer in found.offers if (offer.kind, offer.distribution) != ("command", CORE)]
    elif broken:
        offers = [offer for offer in found.offers if offer.name == name]
    else:
        offers = found.named(name)
    lines = []
    for offer in sorted(offers, key=lambda offer: list(KINDS).index(offer.kind)):
        line = _line(offer.kind, offer.name, offer.distribution)
        try:
            line |= _describe(offer)
            if check and (name or not _may_download(offer)):
                line |= _check(offer, settings)
        except SimsearchError as error:
            line["error"] = str(error)
        lines.append(line)
    return lines + [_line(None, bad.name, bad.distribution, bad.error) for bad in broken]


def _line(kind: str | None, name: str, distribution: str, error: str | None = None) -> PluginLine:
    return {"kind": kind, "name": name, "distribution": distribution, "error": error, "help": "", "settings": []}


def _may_download(offer: Offer) -> bool:
    """A costly encoder may fetch its model, so it is checked only by name."""
    return offer.kind == "encoder" and getattr(offer.load(), "costly", False)


def _describe(offer: Offer) -> PluginLine:
    loaded = registry().load(offer.kind, offer.name)
    text = inspect.cleandoc(loaded.__doc__ or "")
    if text.startswith(f"{loaded.__name__}("):  # a dataclass makes one up from its signature
        text = ""
    if offer.kind in ("reader", "command"):  # --set reaches neither
        return {"help": text}
    return {"help": text, "settings": [_describe_setting(each) for each in settings_of(loaded).values()]}


def _describe_setting(setting: Setting) -> dict[str, Any]:
    required = setting.default is dataclasses.MISSING
    return {
        "name": setting.name,
        "type": setting.type.__name__,
        "takes": setting.expects,
        "default": None if required else json.loads(json.dumps(setting.default, default=str), parse_constant=str),
        "required": required,
        "help": setting.metadata.get("help", ""),
    }


def _check(offer: Offer, settings: dict[str, str]) -> PluginLine:
    from simsearch.testing import checks

    results = checks.run(offer, settings)
    failed = [f"{check}: {problem}" for check, problem in results.items() if problem]
    return {"checks": results, "error": " ".join(failed) or None}


def _show_all(lines: list[PluginLine], check: bool) -> None:
    rows = [(line["kind"], line["name"], line["distribution"], _remark(line, check)) for line in lines]
    show_table(["kind", "name", "distribution", "checks" if check else "about"], rows, cut=True)
    for error in dict.fromkeys(f"{line['name']}: {line['error']}" for line in lines if line["error"]):
        say(f"\n{error}")


def _remark(line: PluginLine, check: bool) -> str:
    if line["error"]:
        return "ERROR: see below"
    if "checks" in line:
        return "passed"
    if check:
        return "not checked: name it to check it"
    first_paragraph = line["help"].split("\n\n")[0]
    return " ".join(first_paragraph.split())


def _show_one(line: PluginLine) -> None:
    say(f"{line['name']}: {line['kind'] or 'plugin'} from {line['distribution']}")
    if line["help"]:
        say(f"\n{line['help']}")
    if line["settings"]:
        say()
        rows = [(each["name"], each["takes"], _default(each), each["help"]) for each in line["settings"]]
        show_table(["--set", "takes", "default", "help"], rows)
    if "checks" in line:
        say()
        results = [(check, f"FAILED: {problem}" if problem else "ok") for check, problem in line["checks"].items()]
        show_table(["check", "result"], results)
    elif line["error"]:
        say(f"\nERROR: {line['error']}")


def _default(setting: dict[str, Any]) -> str:
    value = setting["default"]
    if setting["required"]:
        return "(required)"
    if value is None:
        return "(open)"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
