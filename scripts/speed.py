"""Time mynah and its Python peers on one core, in interleaved pairs, and print the median ratios as Markdown.

The peers are installed into target/peers on first use. Needs Linux, and a machine that is doing nothing else.
"""

import argparse
import csv
import json
import os
import statistics
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

from timing import MYNAH, ROOT, timed

# The peer of each workload, and the Python environment that holds it.
PEERS = {
    "ppo-cartpole": ("rejax", "rejax"),
    "ppo-pendulum": ("rejax", "rejax"),
    "sac-64": ("rejax", "rejax"),
    "sac-256": ("rejax", "rejax"),
    "trpo": ("sb3-contrib", "sb3"),
    "dqn": ("Stable-Baselines3", "sb3"),
    "gail": ("imitation", "sb3"),
    "airl": ("imitation", "sb3"),
    "bc": ("imitation", "sb3"),
    "file-to-500": ("imitation", "sb3"),
}
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")} | {"JAX_PLATFORMS": "cpu"}


class Measure(NamedTuple):
    rate: float
    total_reward: float
    mebibytes: float


def python_with(name: str) -> Path:
    folder = ROOT / "target/peers" / name
    if not (folder / "installed").exists():
        timed([sys.executable, "-m", "venv", folder])
        timed([folder / "bin/pip", "install", "-r", ROOT / f"scripts/peers/requirements-{name}.txt"])
        (folder / "installed").touch()
    return folder / "bin/python"


def time_mynah(mynah: Path, suite: Path, seed: int) -> Measure:
    [settings] = tomllib.loads(suite.read_text())["algorithms"].values()
    with tempfile.TemporaryDirectory() as out:
        _, memory, _ = timed([mynah, "run", suite, "--out", out, "--seeds", str(seed + 1), "--only", f"seed={seed}"])
        [timing], [result] = (
            csv.DictReader(Path(out, name).read_text().splitlines()) for name in ("timings.csv", "runs.csv")
        )
    work = float(timing["steps"]) or settings["updates"] * settings["batch_size"]
    return Measure(work / float(timing["train_seconds"]), float(result["return_mean"]), memory)


def time_whole_command(mynah: Path, _: Path, seed: int) -> Measure:
    """From a file of 60 episodes to the report of GAIL on its defaults. The rate is in such commands a second."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        grid = f"seeds = [{seed}]\n[[grid]]\nenvs = 'CartPole-v1'\ndemos = 60\n"
        (folder / "bc.toml").write_text(f"{grid}algorithms = 'bc'\nexperts = 'balance'")
        (folder / "gail.toml").write_text(
            f"{grid}algorithms = 'gail'\nexperts = 'own'\n[experts.own]\nfile = 'own.npz'"
        )
        timed([mynah, "run", folder / "bc.toml", "--out", folder / "bc"])
        timed([mynah, "replay", folder / "bc", "-n", "60", "--save", folder / "own.npz"])
        seconds, memory, _out = timed([mynah, "run", folder / "gail.toml", "--out", folder / "gail"])
        [result] = csv.DictReader((folder / "gail/runs.csv").read_text().splitlines())
    return Measure(1 / seconds, float(result["return_mean"]), memory)


def time_peer(python: Path, suite: Path, seed: int, *more: str) -> Measure:
    _, memory, out = timed([python, ROOT / "scripts/peers/time_peer.py", suite, str(seed), *more])
    result = json.loads(out.splitlines()[-1])
    return Measure(result["rate"], result["return"], memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(PEERS), help=", ".join(PEERS))
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--mynah", type=Path, default=MYNAH)
    arguments = parser.parse_args()
    pythons = {workload: python_with(PEERS[workload][1]) for workload in arguments.workloads}
    os.environ.update(ONE_THREAD)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    print("| Workload | Peer | mynah, a second | Peer, a second | Ratio [least, most] | Returns | Peak MiB |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for workload, python in pythons.items():
        is_whole = workload == "file-to-500"
        suite = ROOT / f"suites/speed/{'gail' if is_whole else workload}.toml"
        own, more = (time_whole_command, ["whole"]) if is_whole else (time_mynah, [])
        pairs = [(own(arguments.mynah, suite, n), time_peer(python, suite, n, *more)) for n in range(arguments.pairs)]
        ratios = [first.rate / second.rate for first, second in pairs]
        ours, theirs = (Measure(*map(statistics.median, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
        rates = (f"{1 / side.rate:.2f} s in all" if is_whole else f"{side.rate:,.0f}" for side in (ours, theirs))
        cells = [
            f"`{workload}` | {PEERS[workload][0]}",
            *rates,
            f"{statistics.median(ratios):.2f} [{min(ratios):.2f}, {max(ratios):.2f}]",
            f"{ours.total_reward:.0f} / {theirs.total_reward:.0f} | {ours.mebibytes:.0f} / {theirs.mebibytes:.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
