"""The built wheel, installed outside the checkout and without the extras."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXTRAS = [
    "fastapi",
    "uvicorn",
    "matplotlib",
    "jinja2",
    "onnxruntime",
    "tokenizers",
    "huggingface_hub",
    "dask",
    "distributed",
    "psycopg",
    "python_calamine",
    "pandas",
]
LAUNCHER = f"""
import sys
sys.modules.update(dict.fromkeys({EXTRAS}))
import simsearch.cli
assert simsearch.__file__.startswith(sys.argv[1]), simsearch.__file__
simsearch.cli.main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", folder / "site", ROOT], check=True)
    (folder / "t.csv").write_text(
        "a,b,label\n" + "".join(f"{i % 2 + i / 100},{i * 7 % 11},{i % 2}\n" for i in range(60))
    )

    def run(*arguments):
        command = [sys.executable, "-c", LAUNCHER, folder / "site", *arguments]
        return subprocess.run(
            command, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder / "site")}, capture_output=True, text=True
        )

    built = run("build", "t.csv", "--label", "label", "--learner", "landmark")
    assert built.returncode == 0, built.stderr
    return folder / "site", run


def test_the_wheel_holds_every_file_and_does_the_main_job(installed):
    site, run = installed
    for file in (ROOT / "simsearch").rglob("*"):
        assert "__pycache__" in file.parts or (site / file.relative_to(ROOT)).exists()
    assert (site / "simsearch/py.typed").exists()
    assert {hit["label"] for hit in json.loads(run("query", "indexes/t", "--id", "17", "--json").stdout)["hits"]} == {
        "1"
    }


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("serve indexes/t", "serve"),
        ("evaluate indexes/t t.csv --html r.html", "report"),
        ("query indexes/t --id 1 --cluster local", "cluster"),
        ("export indexes/t --format pgvector --out postgresql://127.0.0.1/none", "postgres"),
    ],
)
def test_a_missing_extra_prints_its_install_command(installed, arguments, extra):
    run = installed[1](*arguments.split())
    assert run.returncode == 2 and f'pip install ".[{extra}]"' in run.stderr
