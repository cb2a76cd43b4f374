"""The command that lists, describes and checks plugins."""

import contextlib
import dataclasses
import inspect
import json
import sys
from typing import Annotated, Any

from typer import Argument, Option

from simsearch.cli.options import Json
from simsearch.cli.output import emit, say, show_table
from simsearch.errors import SimsearchError, listed
from simsearch.registry import HOOKS, Offer, registry
from simsearch.settings import Setting, parse_assignments, settings_of

Record = dict[str, Any]


def plugins(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="A similarity, learner, encoder or index; by default, all.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Run the conformance checks. Exits with 2 if one fails.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting to check NAME with; repeats.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the plugins, built-in ones too, or show one's settings."""
    if settings and not (name and check):
        raise SimsearchError("--set gives the settings to check a plugin with. Give NAME and --check with it.")
    given = parse_assignments(settings or [])
    with contextlib.redirect_stdout(sys.stderr):  # what a plugin prints must not end up among the JSON
        found = registry()
        broken = [bad for bad in found.failures if name in (None, bad.name, bad.distribution)]
        offers = [offer for offer in found.offers if name in (None, offer.name)]
        if name is not None and not broken:
            offers = found.named(name)
        records = []
        for offer in sorted(offers, key=lambda offer: list(HOOKS).index(offer.kind)):
            records.append(record := _describe(offer))
            # A slow encoder may download its model, so it is checked only by name.
            if check and not record["error"] and (name or not getattr(offer.load(), "keep", False)):
                _check(offer, given, record)
    records += [{"kind": None, "help": "", "settings": []} | dataclasses.asdict(bad) for bad in broken]
    if as_json:
        for record in records:
            emit(record)
    elif name is None:
        _show_all(records, check)
    else:
        for number, record in enumerate(records):
            say("\n" * bool(number) + f"{record['name']}: {record['kind'] or 'plugin'} from {record['distribution']}")
            _show_one(record)
    if check and (failed := [record["name"] for record in records if record["error"]]):
        raise SimsearchError(f"The checks did not pass for {listed(dict.fromkeys(failed))}.")


def _describe(offer: Offer) -> Record:
    record: Record = {"kind": offer.kind, "name": offer.name, "distribution": offer.distribution}
    try:
        cls = registry().load(offer.kind, offer.name)
    except SimsearchError as error:
        return record | {"error": str(error), "help": "", "settings": []}
    text = inspect.cleandoc(cls.__doc__ or "")
    written = "" if text.startswith(f"{cls.__name__}(") else text  # a dataclass makes one up from its signature
    return record | {"error": None, "help": written, "settings": [_setting(each) for each in settings_of(cls).values()]}


def _setting(setting: Setting) -> Record:
    required = setting.default is dataclasses.MISSING
    plain = None if required else json.loads(json.dumps(setting.default, default=str), parse_constant=str)
    return {
        "name": setting.name,
        "type": setting.type.__name__,
        "takes": setting.expects,
        "default": plain,
        "required": required,
        "help": setting.metadata.get("help", ""),
    }


def _check(offer: Offer, settings: dict[str, str], record: Record) -> None:
    from simsearch.testing import checks

    try:
        record["checks"] = checks.run(offer, settings)
    except SimsearchError as error:
        record["error"] = str(error)
    else:
        failed = [f"{check}: {problem}" for check, problem in record["checks"].items() if problem]
        record["error"] = " ".join(failed) or None


def _show_all(records: list[Record], check: bool) -> None:
    def remark(record: Record) -> str:
        if record["error"]:
            return "ERROR: see below"
        if check:
            return "passed" if "checks" in record else "not checked: name it to check it"
        return " ".join(record["help"].split("\n\n")[0].split())

    rows = [(record["kind"], record["name"], record["distribution"], remark(record)) for record in records]
    show_table(["kind", "name", "distribution", "checks" if check else "about"], rows, cut=True)
    for error in dict.fromkeys(f"\n{record['name']}: {record['error']}" for record in records if record["error"]):
        say(error)


def _show_one(record: Record) -> None:
    if record["help"]:
        say(f"\n{record['help']}")
    if record["settings"]:
        say()
        rows = [(each["name"], each["takes"], _default(each), each["help"]) for each in record["settings"]]
        show_table(["--set", "takes", "default", "help"], rows)
    if "checks" in record:
        say()
        results = [(check, f"FAILED: {problem}" if problem else "ok") for check, problem in record["checks"].items()]
        show_table(["check", "result"], results)
    elif record["error"]:
        say(f"\nERROR: {record['error']}")


def _default(setting: Record) -> str:
    value = setting["default"]
    if value is None:
        return "(required)" if setting["required"] else "(open)"
    return str(value).lower() if isinstance(value, bool) else str(value)
