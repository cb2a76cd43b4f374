"""Runs each page's examples in order, in a fresh folder.

```python and ```bash blocks must succeed. ```console and ```pycon blocks must also print what they show, where "..."
stands for any text. A console block shows what goes to stdout.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import simsearch

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|bash|console|pycon)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN = [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8")) and page.name != "plugin-tutorial.md"]

RUNNERS = r"""
import doctest as _doctest, re as _re, subprocess as _subprocess

_FLAGS = _doctest.ELLIPSIS | _doctest.NORMALIZE_WHITESPACE

def _bash(code):
    return _subprocess.run(["bash", "-eo", "pipefail", "-c", code], check=True, stdout=-1, text=True).stdout

def _console(block):
    for step in _re.split(r"^\$ ", block, flags=_re.MULTILINE)[1:]:
        command, shown = _re.split(r"(?<!\\)\n", step, maxsplit=1)
        printed = _bash(command)
        assert _doctest.OutputChecker().check_output(shown, printed, _FLAGS), f"{command} printed:\n{printed}"

def _pycon(block):
    test = _doctest.DocTestParser().get_doctest(block, globals(), "page", None, 0)
    report = []
    failed = _doctest.DocTestRunner(optionflags=_FLAGS).run(test, out=report.append, clear_globs=False).failed
    assert not failed, "".join(report)
    globals().update(test.globs)
"""


def run_page(text, folder):
    steps = [code if language == "python" else f"_{language}({code!r})" for language, code in BLOCK.findall(text)]
    (folder / "page.py").write_text("\n".join([RUNNERS, *steps]), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COLUMNS": "120"}
    return subprocess.run([sys.executable, "page.py"], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", RUN, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run(page, tmp_path):
    run = run_page(page.read_text(encoding="utf-8"), tmp_path)
    assert run.returncode == 0, run.stderr[-3000:]


@pytest.mark.parametrize("example", ["console\n$ echo 2\n3", "pycon\n>>> 1 + 1\n3"])
def test_an_example_that_prints_something_else_fails(example, tmp_path):
    assert run_page(f"```{example}\n```", tmp_path).returncode
    assert not run_page(f"```{example[:-1]}2\n```", tmp_path).returncode


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"^::: simsearch\.(\w+)$", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(listed) >= set(simsearch.__all__)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
