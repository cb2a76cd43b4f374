"""The command that lists, describes and checks plugins."""

import contextlib
import dataclasses
import inspect
import json
import sys
from typing import Annotated, NotRequired, TypedDict

from typer import Argument, Option

from simsearch.cli.options import Json
from simsearch.cli.output import emit, say, show_table
from simsearch.errors import SimsearchError, listed
from simsearch.registry.lookup import Failure, registry
from simsearch.registry.offers import KINDS, Offer
from simsearch.registry.settings import Setting, parse_assignments, settings_of


class SettingLine(TypedDict):
    name: str
    type: str
    takes: str
    default: object
    required: bool
    help: str


class PluginLine(TypedDict):
    """One line of the JSON output."""

    kind: str | None
    name: str
    distribution: str
    error: str | None
    help: str
    settings: list[SettingLine]
    checks: NotRequired[dict[str, str | None]]


Name = Annotated[
    str | None,
    Argument(metavar="NAME", help="A similarity, learner, encoder, index or reader; by default, all."),
]
Check = Annotated[bool, Option("--check", help="Run the conformance checks. Exits with 2 if one fails.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting to check NAME with; repeats.")
]


def plugins(name: Name = None, check: Check = False, settings: Settings = None, as_json: Json = False) -> None:
    """List the plugins, built-in ones too, or show one's settings."""
    if settings and not (name and check):
        raise SimsearchError("--set gives the settings to check a plugin with. Give NAME and --check with it.")
    # What a plugin prints must not end up among the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        lines = _gather(name, check, parse_assignments(settings or []))
    if as_json:
        for line in lines:
            emit(dict(line))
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
    offers = [offer for offer in found.offers if name in (None, offer.name)]
    if name is not None and not broken:
        offers = found.named(name)
    lines = []
    for offer in sorted(offers, key=lambda offer: list(KINDS).index(offer.kind)):
        line = _describe(offer)
        if check and not line["error"] and (name or not _may_download(offer)):
            _check(offer, settings, line)
        lines.append(line)
    return lines + [_describe_failure(bad) for bad in broken]


def _may_download(offer: Offer) -> bool:
    """A costly encoder may fetch its model, so it is checked only by name."""
    from simsearch.encoders.costly import is_costly

    return offer.kind == "encoder" and is_costly(offer.load())


def _describe(offer: Offer) -> PluginLine:
    line = PluginLine(
        kind=offer.kind, name=offer.name, distribution=offer.distribution, error=None, help="", settings=[]
    )
    try:
        cls = registry().load(offer.kind, offer.name)
    except SimsearchError as error:
        line["error"] = str(error)
        return line
    text = inspect.cleandoc(cls.__doc__ or "")
    if not text.startswith(f"{cls.__name__}("):  # a dataclass makes one up from its signature
        line["help"] = text
    if offer.kind not in ("reader", "command"):  # --set reaches neither
        line["settings"] = [_describe_setting(each) for each in settings_of(cls).values()]
    return line


def _describe_failure(bad: Failure) -> PluginLine:
    return PluginLine(kind=None, name=bad.name, distribution=bad.distribution, error=bad.error, help="", settings=[])


def _describe_setting(setting: Setting) -> SettingLine:
    required = setting.default is dataclasses.MISSING
    default = None
    if not required:
        default = json.loads(json.dumps(setting.default, default=str), parse_constant=str)
    return SettingLine(
        name=setting.name,
        type=setting.type.__name__,
        takes=setting.expects,
        default=default,
        required=required,
        help=setting.metadata.get("help", ""),
    )


def _check(offer: Offer, settings: dict[str, str], line: PluginLine) -> None:
    from simsearch.testing import checks

    try:
        line["checks"] = checks.run(offer, settings)
    except SimsearchError as error:
        line["error"] = str(error)
        return
    failed = [f"{check}: {problem}" for check, problem in line["checks"].items() if problem]
    line["error"] = " ".join(failed) or None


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


def _default(setting: SettingLine) -> str:
    value = setting["default"]
    if setting["required"]:
        return "(required)"
    if value is None:
        return "(open)"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
