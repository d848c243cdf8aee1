#!/usr/bin/env python3
"""Times `mynah demos align` on ten synthetic demonstrations of each length, on one core. It needs NumPy."""

from __future__ import annotations

import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from timing import MYNAH, timed

EPISODES, REPEATS = 10, 3
ROTATED = "-w rotations=[[3,4,5,6]]"
KINDS = {
    "A position and a rotation": f"-s columns.observations={list(range(7))}".replace(", ", ",") + f" {ROTATED}",
    "Those, their rates and 4 actions": (
        f"-s columns.observations={list(range(13))} -s columns.actions={list(range(13, 17))}".replace(", ", ",")
        + f" {ROTATED} -w positions=[0,1,2] -w velocities=[7,8,9] -w rates=[10,11,12]"
    ),
}


def demonstrations(steps: int) -> Any:
    """A longer one has more figures of the same pace, and each is up to some 40 steps early or late."""
    chance = np.random.default_rng(0)
    speeds, phases = chance.uniform(0.01, 0.06, (8, 3)), chance.uniform(0, 6, (8, 3))
    clock, episodes = np.arange(steps + 1.0), []
    for _ in range(EPISODES):
        late = sum(chance.uniform(-20, 20) * np.sin(np.pi * clock / half) for half in (250, 500, 1000))
        angles = (clock + late)[:, None, None] * speeds + phases
        values, rates = np.sin(angles).sum(-1), (speeds * np.cos(angles)).sum(-1)
        turn, axis = 2 * values[:, 3:4], np.array([0.6, 0, 0.8])
        parts = [values[:, :3], np.cos(turn / 2), np.sin(turn / 2) * axis, rates[:, :3], 2 * rates[:, 3:4] * axis]
        episodes.append(np.hstack([*parts, values[:, 4:]]) + chance.normal(0, 0.005, (steps + 1, 17)))
    return np.array(episodes, np.float32)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Values | Steps | Seconds | Peak MiB |\n| --- | ---: | ---: | ---: |")
    for steps in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder) / "all.npy", demonstrations(steps))
            for kind, arguments in KINDS.items():
                command = [str(MYNAH), "demos", "align", "all.npy", "--force", *arguments.split()]
                repeats = [timed(command, folder)[:2] for _ in range(REPEATS)]
                seconds, memory = map(statistics.median, zip(*repeats, strict=True))
                print(f"| {kind} | {steps:,} | {seconds:.2f} | {memory:.0f} |")
