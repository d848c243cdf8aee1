"""Gymnasium environments and external commands, on whichever Gymnasium is installed."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import ROOT
from PIL import Image, ImageSequence

MODULE = """
import os, random, subprocess, sys, time
import gymnasium, numpy as np
from gymnasium import spaces

class Probe(gymnasium.Env):
    action_space = spaces.Discrete(2, start=5)
    observation_space = spaces.Dict(
        z=spaces.Discrete(3), a=spaces.Dict(image=spaces.Box(0, 255, (1, 2), np.uint8), noise=spaces.Box(-9, 9, (3,)))
    )

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, fault="", render_mode=None):
        self.fault, self.render_mode = fault, render_mode

    def render(self):
        return np.full((30, 40, 3), (60 * self.age, 0, 200), np.uint8)

    def observe(self):
        noise = np.array([self.np_random.random(), random.random() + np.random.rand(), hash("a") % 7], np.float32)
        return {"z": self.age % 3, "a": {"image": np.array([[self.age, 255]], np.uint8), "noise": noise}}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        assert action in (5, 6) and os.environ["OMP_NUM_THREADS"] == "1"
        self.age += 1
        seen = self.observe()
        if self.fault == "print":
            print("+\\0\\0\\0\\0")
            os.write(1, b"\\xff" * 1000)
            assert sys.stdin.read() == ""
        if self.fault == "raise" or os.path.exists("broken"):
            raise ValueError("the gearbox is jammed")
        if self.fault == "hang":
            helper = subprocess.Popen(["sleep", "600"])
            with open("pids", "a") as file:
                print(os.getpid(), helper.pid, file=file)
            time.sleep(600)
        if self.fault == "die":
            import ctypes
            ctypes.string_at(0)
        if self.fault == "exit":
            print("no licence left")
            os._exit(3)
        if self.fault == "nan":
            seen["a"]["noise"][0] = np.nan
        if self.fault == "shape":
            seen["a"]["noise"] = np.zeros(2, np.float32)
        return seen, float(action == 6), self.age == 4, False, {"success": action == 6, "dry": False}

gymnasium.register("Probe-v0", entry_point=Probe, max_episode_steps=9, disable_env_checker=True)
gymnasium.register("Endless-v0", entry_point=Probe)
"""
SUITE = """
seeds = 1
eval.episodes = 4
curves.points = 0
grid = [{ envs = "probe", algorithms = "ppo" }]
algorithms.ppo = { steps = 1000, slots = 2, rollout_steps = 32 }
[envs.probe]
base = "gym:mine:Probe-v0"
"""


@pytest.fixture(autouse=True)
def module(folder):
    (folder / "mine.py").write_text(MODULE)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def eventually(test):
    deadline = time.monotonic() + 20
    while not test() and time.monotonic() < deadline:
        time.sleep(0.05)
    return test()


def test_a_run_learns_repeats_and_is_not_disturbed_by_printing(folder):
    folder.run(SUITE)
    [row] = folder.rows()
    assert (row["return_mean"], row["success_rate"], row["length_mean"]) == ("4", "1", "4")
    assert "identical: 1" in folder.mynah("verify", "out", "--allow-exec")
    packages = json.loads((folder / "out/manifest.json").read_text())["suite"]["cells"][0]["env"]["settings"][
        "packages"
    ]
    assert packages["gymnasium"] == gymnasium.__version__ and packages["mine"].startswith("sha256:")

    folder.run(SUITE + "kwargs.fault = 'print'\nsuccess = 'dry'\nhorizon = 9")
    assert (folder.rows()[0]["policy_sha256"], folder.rows()[0]["success_rate"]) == (row["policy_sha256"], "0")


def test_a_file_holds_the_environments_own_values_and_is_learned_from(folder):
    folder.run(SUITE.replace("1000", "4000") + "horizon = 3")
    folder.mynah("replay", "out", "--allow-exec", "--save", "seen.npz")
    seen = np.load(folder / "seen.npz")
    assert seen["next_obs"][:, [0, 1, 5]].tolist() == [[1, 255, 1], [2, 255, 2], [3, 255, 0]]
    assert seen["actions"].tolist() == [6, 6, 6]
    assert (seen["timeouts"].tolist(), seen["terminals"].any()) == ([False, False, True], False)
    cloning = SUITE.replace('algorithms = "ppo"', 'algorithms = "bc", experts = "saved"')
    folder.run(f"experts.saved.file = 'seen.npz'{cloning}horizon = 3\nvelocities = [0]")
    assert folder.rows()[0]["return_mean"] == "3"


def test_a_gif_has_the_environments_own_rendering(folder):
    folder.run(SUITE)
    folder.mynah("replay", "out", "--allow-exec", "--gif", "seen.gif", "--speed", "0.5")
    frames = [
        frame.convert("RGB").getpixel((5, 5)) for frame in ImageSequence.Iterator(Image.open(folder / "seen.gif"))
    ]
    assert np.abs(np.array(frames) - [(60 * age, 0, 200) for age in range(5)]).max() <= 4


def test_loose_habits_are_understood(folder):
    loose = """
    action_space = spaces.Box(-1, 1, (1,), np.int64)
    def step(self, action):
        self.age += 1
        return self.observe(), np.abs(action), self.age == 9, False, {"is_success": True} if action[0] == 1 else {}
"""
    (folder / "mine.py").write_text(MODULE.replace("\ngymnasium.register", loose + "\ngymnasium.register", 1))
    folder.run(SUITE.replace("episodes = 4", "episodes = 400") + "velocities = [0, 1]")
    [random] = folder.rows("out/experts.csv")
    # Uniform numbers round to ±1 half the time.
    assert float(random["return_mean"]) == pytest.approx(4.5, abs=0.3)
    assert float(random["success_rate"]) == int(random["episodes_succeeded"]) / 400 == pytest.approx(0.25, abs=0.08)
    assert float(random["jerk_rms"]) > 0


def test_an_edited_module_is_never_answered_from_an_old_result(folder):
    (folder / "deep").mkdir()
    shutil.move(folder / "mine.py", folder / "deep/mine.py")
    (folder / "deep/suite.toml").write_text(SUITE)
    assert ["[1/1]" in folder.mynah("run", "deep/suite.toml", "--out", "out") for _ in range(2)] == [True, False]
    (folder / "deep/mine.py").write_text(MODULE.replace("float(action == 6)", "2.0 * (action == 6)"))
    assert "changed by other code: " in folder.mynah("verify", "out", "--allow-exec", status=1)
    folder.mynah("run", "deep/suite.toml", "--out", "out")
    assert folder.rows()[0]["return_mean"] == "8"


@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        ("raise", ["Traceback", 'mine.py", line', "ValueError: the gearbox is jammed"]),
        ("hang", ["no answer in 0.5 s", 'mine.py", line', "in step"]),
        ("die", ["SIGSEGV", "in step"]),
        ("exit", ["exit status: 3", "no licence left"]),
        ("nan", ["an observation with NaN", "not a finite number"]),
        ("shape", ["of the shape (2,), and its space has (3,)"]),
    ],
)
def test_a_fault_fails_its_own_run_with_its_cause(folder, fault, causes):
    suite = SUITE.replace('"probe",', '["probe", "CartPole-v1"],') + f"timeout = 0.5\nkwargs.fault = '{fault}'"
    said = folder.run(suite, status=1)
    failed, fine = folder.rows()
    assert (failed["status"], fine["status"]) == ("failed", "ok")
    assert all(cause in failed["failure"] and cause in said for cause in causes), failed["failure"]
    if fault == "hang":
        assert eventually(lambda: not any(map(is_alive, (folder / "pids").read_text().split())))


def test_a_fault_that_has_passed_is_tried_again(folder):
    (folder / "broken").touch()
    folder.run(SUITE, status=1)
    (folder / "broken").unlink()
    folder.run(SUITE)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_child_outlives_mynah(folder, ending):
    (folder / "suite.toml").write_text(SUITE + "kwargs.fault = 'hang'")
    process = folder.start("run", "suite.toml", "--jobs", "1", stderr=subprocess.DEVNULL)
    try:
        assert eventually(lambda: (folder / "pids").exists() and (folder / "pids").read_text())
        pids = (folder / "pids").read_text().split()
        assert all(map(is_alive, pids))
    finally:
        process.send_signal(ending)
        process.wait()
    assert eventually(lambda: not any(map(is_alive, pids)))


def test_what_cannot_start_is_refused_with_its_remedy(folder):
    assert "give it a `horizon`" in folder.run(SUITE.replace("Probe-v0", "Endless-v0"), status=2)
    assert "Did you mean: `Probe`" in folder.run(SUITE.replace("Probe-v0", "Prob-v0"), status=2)
    assert "unexpected keyword argument 'falt'" in folder.run(SUITE + "kwargs.falt = 1", status=2)
    assert "has no `succes`; its keys are ['success', 'dry']" in folder.run(SUITE + "success = 'succes'", status=1)
    output = folder.run(SUITE.replace("gym:mine:", "gym:absent:"), status=2)
    assert "Put absent.py in" in output and "pip install" not in output
    (folder / "mine.py").write_text("import not_installed.part\n" + MODULE)
    assert f"{sys.executable} -m pip install not_installed" in folder.run(SUITE, status=2)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    folder.variables["MYNAH_PYTHON"] = "bare/bin/python"
    assert "bare/bin/python -m pip install gymnasium" in folder.run(SUITE, status=2)
    folder.variables["MYNAH_PYTHON"] = "no-such-python"
    assert "set MYNAH_PYTHON" in folder.run(SUITE, status=2)


def test_gymnasiums_own_steps_agree_with_the_built_in_ones_and_have_no_success(folder):
    grid = "grid = [{ envs = 'gym:Pendulum-v1', algorithms = 'ppo' }]"
    folder.run(f"seeds = 1\n{grid}\nalgorithms.ppo.steps = 1\ncurves.points = 0")
    assert folder.rows()[0]["success_rate"] == ""
    folder.mynah("replay", "out", "-n", "2", "--save", "swings.csv")
    assert "misses by 0.0%" in folder.mynah("demos", "info", "swings.csv", "--env", "Pendulum-v1")


def test_the_example_environment_is_learned(folder):
    folder.mynah("check", ROOT / "examples/gym/suite.toml", "--out", "out")
    assert (folder / "out/report.html").exists()


COMMAND = """
import json, sys, pathlib, numpy as np
mode, job = sys.argv[1], json.load(open(sys.argv[2]))
print("loading")
if job["options"].get("fail") == mode:
    raise RuntimeError("out of memory")
if mode == "train":
    shown = np.load(job["demonstrations"])
    assert "rewards" not in shown and shown["episode_starts"].sum() == 3
    assert (job["env"], job["steps"], job["actions"]) == ("MountainCar-v0", 77, {"discrete": 3})
    np.save(pathlib.Path(job["policy"], "seed.npy"), job["seed"])
else:
    assert np.load(pathlib.Path(job["policy"], "seed.npy")) == job["seed"]
    for line in sys.stdin:
        actions = [2 if velocity > 0 else 0 for _, velocity in json.loads(line)["observations"]]
        print(json.dumps({"actions": actions[job["options"].get("drop", 0):]}))
"""
EXTERNAL = """
seeds = [3, 4]
grid = [{ envs = "MountainCar-v0", algorithms = "theirs", experts = "rock", demos = 3 }]
[algorithms.theirs]
command = ["python", "my method; $HOME.py"]
steps = 77
"""


def test_a_command_that_copies_the_expert_scores_exactly_as_the_expert(folder):
    (folder / "my method; $HOME.py").write_text(COMMAND)
    folder.run(EXTERNAL)
    assert [(row["normalized_score"], row["js_joint"], row["steps"]) for row in folder.rows()] == [("1", "0", "77")] * 2
    assert "identical: 2" in folder.mynah("verify", "out", "--allow-exec")
    [policy, _] = (folder / "out/runs").glob("train-*/policy.cbor")
    assert "only from its suite" in folder.mynah(
        "replay", policy, "--env", "MountainCar-v0", "--gif", "a.gif", status=2
    )

    assert "[1/2]" not in folder.run(EXTERNAL)
    (folder / "my method; $HOME.py").write_text(COMMAND + "# changed")
    assert "[2/2]" in folder.run(EXTERNAL)


@pytest.mark.parametrize(
    ("option", "cause"),
    [("fail = 'train'", "out of memory"), ("fail = 'act'", "out of memory"), ("drop = 1", "gave 19 action values")],
)
def test_a_command_that_fails_says_why(folder, option, cause):
    (folder / "my method; $HOME.py").write_text(COMMAND)
    folder.run(f"{EXTERNAL}options.{option}", status=1)
    assert all(cause in row["failure"] for row in folder.rows())
