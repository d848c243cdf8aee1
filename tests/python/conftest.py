import csv
import os
import site
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MYNAH = str(Path(os.environ.get("MYNAH", ROOT / "target/release/mynah")).resolve())


def create_isolated_environment(directory: Path) -> dict[str, str]:
    """Return offline environment variables without the caller's settings for mynah, sbatch, proxies or the terminal."""
    inherited = ("PATH", "TMPDIR", "LD_LIBRARY_PATH", "SLURM_CONF")
    return {name: os.environ[name] for name in inherited if name in os.environ} | {
        "HOME": str(directory / "home"),
        "PYTHONUSERBASE": site.getuserbase(),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "MYNAH_OFFLINE": "1",
        "MYNAH_PYTHON": sys.executable,
    }


class Folder:
    """An empty folder to run mynah in, with this Python behind its bridge."""

    def __init__(self, path):
        self.path = path
        self.variables = create_isolated_environment(path)

    def __truediv__(self, name):
        return self.path / name

    def start(self, *arguments, **options):
        return subprocess.Popen([MYNAH, *map(str, arguments)], cwd=self.path, env=self.variables, **options)

    def mynah(self, *arguments, status=0):
        process = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = process.communicate(timeout=600)[0]
        assert process.returncode == status, said
        return said

    def run(self, suite, status=0):
        (self / "suite.toml").write_text(suite)
        return self.mynah("run", "suite.toml", "--out", "out", status=status)

    def rows(self, name="out/runs.csv"):
        with open(self / name, newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
