"""Commands that installed plugins add."""

import sys

import pytest

HELLO = '''
from typing import Annotated
import simsearch, typer

def greet(name: str, verbose: Annotated[int, typer.Option("-v", count=True)] = 0) -> None:
    """Greet someone.

    At some length.
    """
    errors = {
        "nobody": simsearch.SimsearchError("Name \\x1b someone."),
        "bug": KeyError("oops"),
        "leave": typer.Exit(3),
        "bad": typer.BadParameter("no good"),
    }
    if name in errors:
        raise errors[name]
    print(f"Hello, {name}" + "!" * verbose)
'''


def hooks(name, target="greeting:greet"):
    entry = f"simsearch.Entry({name!r}, {target!r})"
    return f"import simsearch\n@simsearch.hookimpl\ndef simsearch_commands(): return [{entry}]"


@pytest.fixture
def hello(site):
    site.install("greeter", greeter_hooks=hooks("hello"), greeting=HELLO)


def test_runs_under_its_entrys_name_and_is_listed(site, hello, cli):
    assert site.run("hello", "Ada", "-v", "-v").stdout == "Hello, Ada!!\n"
    assert cli("--help").out.split("From plugins:")[1].split()[:3] == ["hello", "Greet", "someone."]
    assert "At some length." in cli("hello", "--help").out
    listed = [
        (line["name"], line["distribution"]) for line in cli("plugins", "--json").lines if line["kind"] == "command"
    ]
    assert ("hello", "greeter") in listed and ("query", "simsearch") not in listed
    assert cli("greet", "Ada").status == 2


def test_a_registered_function_is_a_command(plug_in, cli):
    def double(number: int) -> None:
        print(2 * number)

    plug_in("command", "twice", double)
    assert cli("twice", 21).out == "42\n"


def test_is_imported_only_to_be_run_or_listed(hello, cli):
    assert cli("plugins", "cosine").status == cli("query", "--help").status == 0
    assert cli("helo").status == 2
    assert "greeting" not in sys.modules


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("nobody", 2, "error: Name \\x1b someone.\n"),
        ("bug", 2, "error: The command 'hello' from greeter failed: KeyError: 'oops'.\n"),
        ("leave", 3, ""),
        ("bad", 2, "Invalid value: no good\n"),
    ],
)
def test_its_errors_print_as_ours_do(hello, cli, name, status, message):
    run = cli("hello", name)
    assert run.status == status and run.err.endswith(message) and "Traceback" not in run.err


@pytest.mark.parametrize(
    ("modules", "problem"),
    [
        ({"greeter_hooks": "import boom"}, "boom"),
        ({"greeting": "raise SystemExit('boom')"}, "boom"),
        ({"greeting": "greet = 3"}, "not a function"),
        ({"greeting": "def greet(name: 'Undefined'): 'Greet.'"}, "failed"),
    ],
)
def test_a_broken_one_stops_only_those_who_ask_for_it(site, cli, modules, problem):
    site.install("greeter", **{"greeter_hooks": hooks("hello")} | modules)
    assert cli("--help").status == cli("plugins").status == cli("query", "--help").status == 0
    run = cli("hello", "Ada")
    assert run.status == 2 and "greeter" in run.err and problem in run.err


def test_a_built_in_name_is_a_clash_that_names_both(site, cli):
    site.install("greeter", greeter_hooks=hooks("info"), greeting=HELLO)
    clash = "by simsearch and greeter"
    run = cli("info", "Ada")
    assert (run.status, run.out) == (2, "") and clash in run.err
    assert clash in " ".join(cli("--help").out.split()) and clash in cli("plugins").out
    assert cli("query", "--help").status == 0
