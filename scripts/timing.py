"""Runs a command for the scripts that time mynah."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
MYNAH = ROOT / "target/release/mynah"


class Timed(NamedTuple):
    seconds: float
    mebibytes: float
    output: str


def timed(command: Sequence[str | Path], folder: str | None = None) -> Timed:
    """The time, the peak memory and the output of a command. If it fails, the script ends with its message."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=out, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            sys.exit(errors.read())
        return Timed(seconds, usage.ru_maxrss / 1024, out.read())
