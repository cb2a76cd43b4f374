import os
import subprocess
import sys
import textwrap

import pytest

from simsearch.registry.lookup import registry


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of distributions that only this test sees. It is also the working directory."""

    class Site:
        def install(self, name, **modules):
            """The first module holds the hooks."""
            info = tmp_path / f"{name.replace('-', '_')}-1.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            (info / "entry_points.txt").write_text(f"[simsearch]\n{name} = {next(iter(modules))}\n")
            for module, source in modules.items():
                (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
            self.changed()

        def uninstall(self, name):
            (tmp_path / f"{name.replace('-', '_')}-1.dist-info" / "entry_points.txt").unlink()
            self.changed()

        def changed(self):
            monkeypatch.syspath_prepend(tmp_path)
            os.utime(tmp_path)
            registry.cache_clear()

        def run(self, *arguments):
            """The command line in a new process."""
            return subprocess.run([sys.executable, "-m", "simsearch", *arguments], capture_output=True, text=True)

    monkeypatch.chdir(tmp_path)
    yield Site()
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)
    registry.cache_clear()
