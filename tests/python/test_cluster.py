"""A real Slurm and a really full disk. Run it as root, by `scripts/slurm.sh pytest tests/python/test_cluster.py`."""

import os
import re
import subprocess
import time

import pytest
from conftest import MYNAH, Folder

pytestmark = pytest.mark.skipif("SLURM_CONF" not in os.environ, reason="needs scripts/slurm.sh")
SUITE = """name = "cluster"
seeds = 2
eval.episodes = 5
[[grid]]
envs = ["CartPole-v1"]
algorithms = ["bc", "gail"]
experts = ["ppo"]
demos = [2]
[algorithms.gail]
steps = 1_000_000
"""
# A shell would make two words and a command of this, and Slurm a job's number.
OUT = "on slurm; 100%j"


def slurm(*command):
    return subprocess.check_output(command, text=True).strip()


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, slurm("squeue")
        time.sleep(0.05)


def test_a_cancelled_task_is_submitted_again_and_the_bytes_are_a_local_runs(folder):
    folder.run(SUITE)
    folder.variables["MYNAH_CHECKPOINT"] = "0.2"
    submit = ["submit", "suite.toml", "--out", OUT, "--partition", "short", "--account", "lab", "--time", "7"]
    assert "invalid partition" in folder.mynah(*submit[:4], "--partition", "absent", status=2)
    said = folder.mynah(*submit)
    stages = re.findall(r"(\w+): job (\d+), of (\d+) task", said)
    assert [(stage, tasks) for stage, _, tasks in stages] == [("experts", "1"), ("runs", "4"), ("report", "1")]
    assert slurm("squeue", "--noheader", "--jobs", stages[2][1], "--format=%P %a %l") == "short lab 7:00"
    assert "still in the queue" in folder.mynah(*submit, status=2)

    # The first two tasks are GAIL's, which take longest.
    wait_until(lambda: sum(state.stat().st_size > 0 for state in (folder / OUT).glob("runs/.checkpoints/*/state")) == 2)
    slurm("scancel", f"{stages[1][1]}_1")
    wait_until(lambda: not slurm("squeue", "--noheader"))
    assert "It lacks 1 run," in (folder / OUT / f"slurm/report-{stages[2][1]}.log").read_text()
    assert len(folder.rows(f"{OUT}/runs.csv")) == 3 and list((folder / OUT).glob("runs/.checkpoints/*/state"))

    assert re.findall(r"(\w+): job \d+, of (\d+) task", folder.mynah(*submit)) == [("runs", "1"), ("report", "1")]
    wait_until(lambda: not slurm("squeue", "--noheader"))
    for name in ("runs.csv", "experts.csv", "curves.csv"):
        assert (folder / OUT / name).read_bytes() == (folder / "out" / name).read_bytes()
    trained = [
        line for log in (folder / OUT).glob("slurm/*.log") for line in log.read_text().splitlines() if line[:1] == "["
    ]
    assert len(trained) == 5


def get_queued_dependencies() -> list[str]:
    return slurm("squeue", "--noheader", "--sort=i", "--format=%E").splitlines()


@pytest.mark.parametrize("options", ["--dependency=afterok:{}", "--dep afterok:{}", "-vdafterok:{0}?afterany:{0}"])
def test_a_dependency_holds_every_stage_in_order(folder: Folder, options: str) -> None:
    (folder / "suite.toml").write_text(SUITE)
    gate = slurm("sbatch", "--parsable", "--partition=short", "--hold", "-Jmine", "--output=/dev/null", "--wrap=true")
    submit = ["submit", "suite.toml", "--out", OUT, "--partition", "short", "--tasks", "1", "--"]
    try:
        output = folder.mynah(*submit, "--job-name=mine", *options.format(gate).split())
        experts_id, runs_id, _ = re.findall(r"job (\d+), of", output)
        _, experts, runs, report = get_queued_dependencies()
        assert f"afterok:{gate}" in experts and f"afterany:{experts_id}" in runs and f"afterany:{runs_id}" in report
        assert "still in the queue" in folder.mynah(*submit, status=2)
    finally:
        slurm("scancel", "--name=mine")
        wait_until(lambda: not slurm("squeue", "--noheader"))


def test_more_tasks_than_max_array_size_are_accepted(folder: Folder) -> None:
    (folder / "suite.toml").write_text(SUITE.replace("seeds = 2", "seeds = 600"))
    try:
        output = folder.mynah("submit", "suite.toml", "--partition", "short", "--tasks", "1200", "--", "-HJmine")
        assert re.search(r"runs: job \d+, of 1,?000 tasks", output)
    finally:
        slurm("scancel", "--name=mine")
        wait_until(lambda: not slurm("squeue", "--noheader"))


def test_a_full_disk_loses_nothing(folder):
    folder.run(SUITE.replace("1_000_000", "10_000"))
    (folder / "small").mkdir()
    # The mount is this shell's own, and goes with it.
    script = """mount -t tmpfs -o size=4k none small
        for size in 16k 64k 160k 320k 20m; do
            mount -o remount,size=$size small; "$0" run suite.toml --out small/out; echo "status $?"
        done 2>&1
        cmp out/runs.csv small/out/runs.csv"""
    said = subprocess.check_output(["unshare", "--mount", "sh", "-c", script, MYNAH], cwd=folder.path, text=True)
    assert re.findall(r"status (\d)", said) == ["1", "1", "1", "1", "0"] and said.count("No space left") == 4
    assert "FAILED" not in said and len(re.findall(r"^\[\d", said, re.M)) == 5
