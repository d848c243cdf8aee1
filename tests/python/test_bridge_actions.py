"""The action that an environment executes is valid, and is the one that is saved and exported."""

import json

import numpy as np
import pytest
from bridge_support import SUITE, read_returns, write_environment

LOG_ACTION = """
action_space = spaces.{space}

def get_reward(self, action):
    assert self.action_space.contains(action), repr(action)
    with open("executed.jsonl", "a") as file:
        print(np.asarray(action).tolist(), file=file)
    return np.sum(action, dtype=float)
"""
# This learning rate drives some actions to their bounds.
FAST_SUITE = SUITE.replace("steps = 64,", "steps = 640, learning_rate = 0.02,")


def evaluate_safetensors(path, observations):
    """The formula in docs/commands.md."""
    safetensors = pytest.importorskip("safetensors")
    with safetensors.safe_open(path, "np") as file:
        metadata = json.loads(file.metadata()["mynah"])
        tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    limit = tensors["input.limit"]
    x = np.clip((observations - tensors["input.mean"]) * tensors["input.scale"], -limit, limit)
    for layer in range(metadata["layers"]):
        x = x if layer == 0 else np.tanh(x) if metadata["activation"] == "tanh" else np.maximum(x, 0)
        x = x @ tensors[f"layers.{layer}.weight"].T + tensors[f"layers.{layer}.bias"]
    if metadata["head"] == "argmax":
        return x.argmax(1) + tensors.get("action.start", 0)
    x = np.clip(tensors["action.centre"] + tensors["action.reach"] * x, tensors["action.low"], tensors["action.high"])
    return {"integer": x.round(), "float16": x.astype("f2")}.get(metadata.get("rounding"), x)


@pytest.mark.parametrize(
    ("space", "tolerance"),
    [
        ("Box(-0.1, 0.1, (2,), np.float64)", 1e-6),
        ("Box(-0.3, 0.3, (2,), np.float16)", 0),
        ("Box(-30, 30, (2,), np.int32)", 0),
        ("Discrete(3, start=-1)", 0),
    ],
)
def test_saved_and_exported_actions_equal_executed_actions(folder, space, tolerance):
    write_environment(folder, LOG_ACTION.format(space=space))
    folder.run(FAST_SUITE if "64" in space else SUITE)
    (folder / "executed.jsonl").unlink()
    folder.mynah("replay", "out", "--env", "gym:custom:Custom-v0", "--save", "episode.npz")
    executed = np.array([json.loads(line) for line in (folder / "executed.jsonl").read_text().splitlines()])
    episode = np.load(folder / "episode.npz")
    assert episode["actions"].tolist() == executed.tolist()

    onnxruntime = pytest.importorskip("onnxruntime")
    [policy] = (folder / "out/runs").glob("train-*/policy.cbor")
    folder.mynah("export", policy)
    observations = episode["obs"].astype("f4")
    [exported] = onnxruntime.InferenceSession(folder / "policy.onnx").run(None, {"observations": observations})
    for actions in (exported, evaluate_safetensors(folder / "policy.safetensors", observations)):
        np.testing.assert_allclose(actions.astype(float), executed, rtol=0, atol=tolerance)
        assert "64" not in space or np.abs(actions.astype(float)).max() <= 0.1


@pytest.mark.parametrize("bound", ["np.finfo('f4').max, (1,)", "1e300, (1,), np.float64"])
def test_effectively_unbounded_actions_require_action_bounds(folder, bound):
    write_environment(folder, LOG_ACTION.format(space=f"Box(-{bound.partition(',')[0]}, {bound})"))
    output = folder.run(SUITE, status=2)
    assert "is unbounded" in output and "action_bounds" in output
    folder.run(SUITE + "action_bounds = [1, 2]")
    assert 5 <= read_returns(folder)[0] <= 10


def test_nan_from_reset_is_attributed_to_environment(folder):
    write_environment(folder, "def reset(self, seed=None, options=None): return np.array([0, np.nan], 'f4'), {}")
    folder.run(SUITE, status=1)
    for row in folder.rows() + folder.rows("out/experts.csv"):
        assert "`reset` returned an observation with NaN at index 1" in row["failure"]


def test_time_step_accepts_any_numeric_type(folder):
    write_environment(
        folder,
        """
        def __init__(self, dt='1'): self.dt = eval(dt)
        def step(self, action): return self.get_observation(), 0.0, False, False, {}
        """,
    )
    time_steps = ["2.0", "2", "np.float32(2)", "np.int64(2)", "1.0"]
    sections = [
        f"[envs.dt{index}]\nbase = 'custom'\nkwargs.dt = '{time_step}'\nvelocities = [0]\nhorizon = 20"
        for index, time_step in enumerate(time_steps)
    ]
    labels = [f"dt{index}" for index in range(len(time_steps))]
    folder.run(SUITE.replace('envs = "custom"', f"envs = {labels}") + "\n".join(sections))
    *jerks, unit_jerk = [float(row["jerk_rms"]) for row in folder.rows()]
    assert jerks == pytest.approx([unit_jerk / 4] * 4, rel=1e-4)


@pytest.mark.parametrize(
    ("value", "reward", "cause"), [("inf", 1, "an observation with inf at index 1"), (0, "nan", "a reward of NaN")]
)
def test_step_failure_names_observation_or_reward(folder, value, reward, cause):
    result = f"np.array([0, float('{value}')], 'f4'), float('{reward}'), False, False, dict()"
    write_environment(folder, f"def step(self, action): return {result}")
    assert cause in folder.run(SUITE, status=1)


def test_packages_exclude_shim(folder):
    write_environment(folder, module_code="import multiprocessing")
    output = folder.mynah("list", "gym:custom:Custom-v0")
    assert "custom = " in output and "__mp_main__" not in output
