import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "plugin-tutorial.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_steps_lead_to_a_checked_plugin(tmp_path):
    """The steps run in an environment of their own, which sees this one's packages and cannot change them."""
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    outer = [path for path in sys.path if Path(path).name == "site-packages"]
    lines = [f"import site; site.addsitedir({path!r})" for path in outer]
    (next(environment.glob("lib/*/site-packages")) / "outer.pth").write_text("\n".join(lines))
    steps = re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)
    script = "\n".join(['simsearch() { python -m simsearch "$@"; }', *steps])
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")} | {
        "PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards: 0 builds with the hatchling at hand
    }
    run = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1] in run.stdout
    assert "Massachusetts" in run.stdout and "1 passed" in run.stdout
    assert list(environment.glob("lib/*/site-packages/simsearch_initials-*"))
