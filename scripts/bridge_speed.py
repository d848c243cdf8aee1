"""Time Hopper through mynah's bridge and in a plain Gymnasium loop, on one core, in interleaved pairs.

Run it with a Python that has scripts/peers/requirements-mujoco.txt, on a machine that is doing nothing else.
"""

import csv
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
from timing import MYNAH, timed

ENV, STEPS, PAIRS, DEVIATION = "Hopper-v5", 40_960, 5, 0.5
# A linear policy that learns nothing, so that its actions stay noise of that deviation. Its own time is counted too.
SUITE = f"""
seeds = [{{seed}}]
eval.episodes = 1
curves.points = 0
[[grid]]
envs = "gym:{ENV}"
algorithms = "ppo"
[algorithms.ppo]
steps = {STEPS}
slots = {{slots}}
hidden = []
epochs = 1
learning_rate = 1e-9
initial_deviation = {DEVIATION}
"""


def plain(slots: int, seed: int) -> float:
    """Steps a second, with the environments made and the actions drawn beforehand."""
    envs = [gymnasium.make(ENV) for _ in range(slots)]
    for slot, env in enumerate(envs):
        env.reset(seed=seed * slots + slot)
    noise = np.random.default_rng(seed).normal(0, DEVIATION, (STEPS // slots, slots, 3))
    actions, start = noise.clip(-1, 1).astype(np.float32), time.perf_counter()
    for row in actions:
        for env, action in zip(envs, row, strict=True):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
    return STEPS / (time.perf_counter() - start)


def bridged(slots: int, seed: int) -> float:
    """Steps a second between a short run and one that is STEPS longer, so that starting Python is not counted."""
    seconds = []
    for steps in (STEPS // 2, 3 * STEPS // 2):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "suite.toml").write_text(SUITE.format(slots=slots, seed=seed).replace(str(STEPS), str(steps)))
            timed([MYNAH, "run", "suite.toml", "-o", "out"], folder)
            [timing] = csv.DictReader(Path(folder, "out/timings.csv").read_text().splitlines())
        seconds.append(float(timing["train_seconds"]))
    return STEPS / (seconds[1] - seconds[0])


def main() -> None:
    os.environ["MYNAH_PYTHON"] = sys.executable
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Slots | Bridge, steps a second | Gymnasium | Share [least, most] |\n| ---: | ---: | ---: | ---: |")
    for slots in (1, 8, 16):
        pairs = [(bridged(slots, seed), plain(slots, seed)) for seed in range(PAIRS)]
        shares = [ours / theirs for ours, theirs in pairs]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        share = f"{statistics.median(shares):.2f} [{min(shares):.2f}, {max(shares):.2f}]"
        print(f"| {slots} | {ours:,.0f} | {theirs:,.0f} | {share} |", flush=True)


if __name__ == "__main__":
    main()
