#!/usr/bin/env python3
"""Times whole commands on small and large suites, and two workers against one. It needs two idle cores."""

from __future__ import annotations

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import MYNAH, timed

MANY = """seeds = {seeds}
eval = {{ episodes = 2, keep = 0 }}
curves = {{ points = 2, episodes = 1 }}
[[grid]]
envs = ["CartPole-v0"]
algorithms = ["bc"]
experts = ["balance"]
demos = {demos}
[algorithms.bc]
updates = 20
sweep.learning_rate = {rates}
"""
TWINS = """seeds = 4
curves.points = 0
eval.episodes = 2
[[grid]]
envs = ["Pendulum-v1"]
algorithms = ["{name}"]
[algorithms.{name}]
steps = {steps}
"""
# Inputs that nothing was tuned to: an algorithm on Pendulum-v1, its demonstrations, and its settings.
SHAPES = [
    ("ppo", 0, "steps = 100_000, hidden = [64, 64], batch_size = 64"),
    ("ppo", 0, "steps = 100_000, hidden = [65, 63], batch_size = 67"),
    ("ppo", 0, "steps = 100_000, hidden = [7], batch_size = 67"),
    ("sac", 0, "steps = 6000, hidden = [96, 96], batch_size = 96"),
    ("sac", 0, "steps = 6000, hidden = [97, 101], batch_size = 97"),
    ("sac", 0, "steps = 6000, hidden = [32], batch_size = 32, warmup_steps = 100"),
    ("sac", 0, "steps = 200_000, hidden = [32], batch_size = 32, warmup_steps = 100"),
    *((name, count, "") for name in ("bc", "gail", "airl", "sqil") for count in (1, 1000)),
]


def mynah(folder: str, arguments: str) -> tuple[float, float]:
    """The seconds and the peak MiB of a command."""
    return timed([MYNAH, *arguments.split()], folder)[:2]


def sizes() -> None:
    print(
        "| Runs | Plan | Train, as one shard | Find nothing left | Report | Page, KiB |\n| ---: " + "| ---: " * 5 + "|"
    )
    for seeds, counts, rates in ((10, 1, 1), (10, 10, 10), (100, 10, 10)):
        with tempfile.TemporaryDirectory() as folder:
            values = {"demos": list(range(1, counts + 1)), "rates": [n / 1000 for n in range(1, rates + 1)]}
            Path(folder, "suite.toml").write_text(MANY.format(seeds=seeds, **values))
            run = "run suite.toml --out out"
            found = [mynah(folder, f"{run} {more}") for more in ("--dry-run", "--shard 1/1", "--dry-run", "")]
            cells = " | ".join(f"{seconds:.2f} s, {memory:.0f} MiB" for seconds, memory in found)
            page = Path(folder, "out/report.html").stat().st_size / 1024
            print(f"| {seeds * counts * rates:,} | {cells} | {page:,.0f} |")


def workers() -> None:
    print("\n| Learner | Two workers against one [least, most] | Two processes against one |\n| --- | ---: | ---: |")
    for name, steps in (("ppo", 200_000), ("sac", 10_000)):
        threads, processes = [], []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "suite.toml").write_text(TWINS.format(name=name, steps=steps))
                one, two = (mynah(folder, f"run suite.toml --shard 1/1 --jobs {n} --out {n}")[0] for n in (1, 2))
                start, command = time.perf_counter(), [str(MYNAH), "run", "suite.toml", "--jobs=1", "--shard"]
                pair = [subprocess.Popen([*command, f"{n}/2"], cwd=folder, stderr=subprocess.DEVNULL) for n in (1, 2)]
                if any(child.wait() for child in pair):
                    sys.exit("a shard failed")
                threads.append(one / two)
                processes.append(one / (time.perf_counter() - start))
        middle, apart = statistics.median(threads), statistics.median(processes)
        print(f"| `{name}` | {middle:.2f} [{min(threads):.2f}, {max(threads):.2f}] | {apart:.2f} |")


def shapes() -> None:
    print("\n| Learner | Settings | Command | A step of training, µs |\n| --- | --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for name, count, settings in SHAPES:
            demos = f"demos = {count}\nexperts = 'weak'\n[experts.weak]\nalgorithm = 'ddpg'" if count else ""
            head = f"seeds = 1\nalgorithms = {{ ddpg.steps = 3000, {name} = {{ {settings} }} }}"
            grid = f"[[grid]]\nenvs = 'Pendulum-v1'\nalgorithms = '{name}'"
            Path(folder, "suite.toml").write_text(f"{head}\n{grid}\n{demos}")
            seconds, memory = mynah(folder, "run suite.toml --jobs 1")
            [row] = csv.DictReader(Path(folder, "results/suite/timings.csv").read_text().splitlines())
            step = f"{1e6 * float(row['train_seconds']) / int(row['steps']):.1f}" if int(row["steps"]) else ""
            print(f"| `{name}` | {settings or f'demos = {count}'} | {seconds:.2f} s, {memory:.0f} MiB | {step} |")


if __name__ == "__main__":
    sizes()
    shapes()
    workers()
