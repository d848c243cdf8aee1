"""Time `mynah demos info` on a million steps of Landing-v0 in each format, and print the table as Markdown.

Run it with a Python that has scripts/fixtures/requirements.txt, on a machine that is doing nothing else.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import MYNAH, timed

EPISODES = 4200
SUITE = "seeds = 1\n[[grid]]\nenvs = 'Landing-v0'\nalgorithms = 'bc'\nexperts = 'careful'\ndemos = 50\n"


def write_others(folder: Path) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    import h5py
    import numpy as np
    import pyarrow as pa

    flights = dict(np.load(folder / "flights.npz"))
    arrays = {key: flights[key] for key in ("obs", "actions", "rewards", "terminals", "timeouts")}
    with h5py.File(folder / "flights.hdf5", "w") as file:
        file.update(arrays)
    columns = {
        key: pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1]) if values.ndim > 1 else values
        for key, values in arrays.items()
    }
    with pa.ipc.new_file(str(folder / "flights.arrow"), pa.table(columns).schema) as writer:
        writer.write(pa.table(columns))
    np.save(folder / "flights.npy", np.c_[flights["obs"], flights["actions"], flights["episode_starts"].cumsum()])
    with open(folder / "flights.jsonl", "w") as lines:
        for row in zip(*(values.tolist() for values in arrays.values()), strict=True):
            lines.write(json.dumps(dict(zip(arrays, row, strict=True))) + "\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "suite.toml").write_text(SUITE)
        timed([MYNAH, "run", folder / "suite.toml", "--out", folder / "out"])
        for saved in ("flights.npz", "flights.csv", "flights-v0"):
            timed([MYNAH, "replay", folder / "out", "-n", str(EPISODES), "--save", folder / saved])
        subprocess.run([sys.executable, __file__, folder], check=True)

        print("| File | Steps | MiB | Seconds | Peak MiB |\n| --- | ---: | ---: | ---: | ---: |")
        for path in sorted(folder.glob("flights*")):
            columns = "columns = { observations = [0, 1, 2, 3, 4, 5], actions = [6, 7, 8], episode = 9 }"
            settings = ["--set", columns] if path.suffix == ".npy" else []
            seconds, memory, said = timed([MYNAH, "demos", "info", path, "--env", "Landing-v0", *settings])
            steps = int(said.split("Steps")[1].split()[0])
            size = sum(file.stat().st_size for file in [path, *path.rglob("*")]) / 2**20
            print(f"| `{path.name}` | {steps:,} | {size:.0f} | {seconds:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    write_others(Path(sys.argv[1])) if len(sys.argv) > 1 else main()
