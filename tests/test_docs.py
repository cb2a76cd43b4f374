"""Runs the ```python and ```bash blocks of each page, in order, in a fresh folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8")) and page.name != "plugin-tutorial.md"]


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    lines = ["import subprocess"]
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        lines.append(code if language == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
    (tmp_path / "page.py").write_text("\n".join(lines), encoding="utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
