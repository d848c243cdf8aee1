"""Demonstrations that Gymnasium's wrappers and Minari recorded, read for bridged environments."""

import gymnasium
import minari
import numpy as np
import pytest

ENVIRONMENTS = """
import gymnasium, numpy as np
from gymnasium import spaces

class Reach(gymnasium.Env):
    def __init__(self, speed=0.1, is_symmetric=False):
        plane = spaces.Box(-np.inf, np.inf, (2,))
        self.observation_space = spaces.Dict([("position", plane), ("goal", plane)])
        self.action_space = spaces.Box(-1.0, 1.0, (2,))
        self.speed, self.is_symmetric = speed, is_symmetric

    def observe(self):
        return {"position": self.position.copy(), "goal": self.goal.copy()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype("f4")
        return self.observe(), {}

    def step(self, action):
        self.position += self.speed * action
        self.goal += self.is_symmetric * self.speed * action
        return self.observe(), -1.0, bool(np.linalg.norm(self.goal - self.position) < 0.1), False, {}

class Counters(gymnasium.Env):
    observation_space = spaces.Tuple([spaces.Box(-np.inf, np.inf, (1,))] * 12)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.values = np.arange(12, dtype="f4")[:, None]
        return tuple(self.values), {}

    def step(self, action):
        self.values = self.values + 0.5
        return tuple(self.values), 0.0, False, False, {}

class Regulator(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (3,))
    action_space = spaces.Box(-1.0, 1.0, (3,))

    def __init__(self, respawns=False):
        self.respawns = respawns

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.error, self.step_count = self.np_random.normal(size=3), 0
        return self.error.astype("f4"), {}

    def step(self, action):
        self.step_count += 1
        self.error = self.error + 0.1 * action + 0.005 * self.np_random.normal(size=3)
        if self.respawns and self.step_count % 40 == 0:
            self.error = self.np_random.normal(size=3)
        return self.error.astype("f4"), -1.0, False, False, {}

gymnasium.register("Regulator-v0", entry_point="tasks:Regulator", max_episode_steps=200)
gymnasium.register("Reach-v0", entry_point="tasks:Reach", max_episode_steps=40)
gymnasium.register("Counters-v0", entry_point="tasks:Counters", max_episode_steps=3)
"""
REACH = ("--env", "gym:tasks:Reach-v0")


@pytest.fixture
def tasks(folder, monkeypatch):
    (folder / "tasks.py").write_text(ENVIRONMENTS)
    monkeypatch.syspath_prepend(folder.path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder.path))
    return folder


def record_arrays(env, choose_action, episode_count):
    rows = []
    for seed in range(episode_count):
        observation, is_done = env.reset(seed=seed)[0], False
        while not is_done:
            action = choose_action(observation)
            next_observation, reward, terminated, truncated, _ = env.step(action)
            rows.append((observation, action, reward, terminated, truncated))
            observation, is_done = next_observation, terminated or truncated
    names = ["obs", "actions", "rewards", "terminated", "truncated"]
    return {name: np.array(values) for name, values in zip(names, zip(*rows, strict=True), strict=True)}


def record_flat_reach(**kwargs):
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make("tasks:Reach-v0", **kwargs))
    return record_arrays(env, lambda observation: np.clip(3 * (observation[2:] - observation[:2]), -1, 1), 5)


def stack_observations(observations):
    if isinstance(observations[0], dict):
        return {key: np.array([row[key] for row in observations]) for key in observations[0]}
    return (
        tuple(map(np.array, zip(*observations, strict=True)))
        if type(observations[0]) is tuple
        else np.array(observations)
    )


def record_minari_dataset(env, dataset_id):
    env.action_space.seed(0)
    observations, steps = [env.reset(seed=0)[0]], []
    while not (steps and any(steps[-1][2:])):
        action = env.action_space.sample()
        observation, *outcome, _ = env.step(action)
        observations.append(observation)
        steps.append((action, *outcome))
    fields = dict(
        zip(["actions", "rewards", "terminations", "truncations"], map(np.array, zip(*steps, strict=True)), strict=True)
    )
    episode = minari.data_collector.EpisodeBuffer(observations=stack_observations(observations), infos={}, **fields)
    minari.create_dataset_from_buffers(dataset_id, [episode], env=env)


def convert_observations(folder, *arguments):
    folder.mynah("demos", "convert", *arguments[:1], "out.npz", "--force", *arguments[1:])
    return np.load(folder / "out.npz")["obs"]


def test_flat_dict_observations_are_read_in_either_key_order(tasks):
    arrays = record_flat_reach()
    expected = arrays["obs"][:, [2, 3, 0, 1]]
    np.savez(tasks / "declared.npz", **arrays)
    np.savez(tasks / "sorted.npz", **arrays | {"obs": expected})
    np.testing.assert_array_equal(convert_observations(tasks, "declared.npz", *REACH), expected)
    np.testing.assert_array_equal(convert_observations(tasks, "sorted.npz", *REACH), expected)


def test_named_columns_are_matched_to_dict_keys(tasks):
    arrays = record_flat_reach()
    header = "obs/position_0,obs/position_1,obs/goal_0,obs/goal_1,action_0,action_1,reward,terminated,truncated"
    np.savetxt(tasks / "log.csv", np.column_stack(list(arrays.values())), delimiter=",", header=header, comments="")
    np.testing.assert_array_equal(convert_observations(tasks, "log.csv", *REACH), arrays["obs"][:, [2, 3, 0, 1]])


def test_an_ambiguous_key_order_must_be_stated(tasks):
    arrays = record_flat_reach(is_symmetric=True)
    np.savez(tasks / "log.npz", **arrays)
    options = (*REACH, "--env-set", "kwargs.is_symmetric=true")
    assert '`key_order = "declared"` for position, goal' in tasks.mynah("demos", "info", "log.npz", *options, status=2)
    actual = convert_observations(tasks, "log.npz", *options, "--set", "key_order=declared")
    np.testing.assert_array_equal(actual, arrays["obs"][:, [2, 3, 0, 1]])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_tuple_keeps_its_order(tasks):
    record_minari_dataset(gymnasium.make("tasks:Counters-v0"), "counters-v0")
    for options in [(), ("--env", "gym:tasks:Counters-v0")]:
        np.testing.assert_array_equal(convert_observations(tasks, "counters-v0", *options)[0], np.arange(12))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_of_another_environment_is_refused(tasks):
    record_minari_dataset(gymnasium.make("HalfCheetah-v5", max_episode_steps=20), "cheetah-v0")
    output = tasks.mynah("demos", "info", "cheetah-v0", "--env", "gym:Walker2d-v5", status=1)
    assert "recorded in HalfCheetah-v5, not Walker2d-v5" in output
    assert "It fits" in tasks.mynah("demos", "info", "cheetah-v0", "--env", "gym:HalfCheetah-v5")

    record_minari_dataset(gymnasium.make("tasks:Reach-v0", speed=0.11), "reach-v0")
    assert "with `speed` = 0.11, not 0.1" in tasks.mynah("demos", "info", "reach-v0", *REACH, status=1)


@pytest.mark.parametrize("respawns", [False, True])
def test_a_regulated_signal_and_a_respawn_are_accepted(tasks, respawns):
    env = gymnasium.make("tasks:Regulator-v0", respawns=respawns)
    np.savez(tasks / "log.npz", **record_arrays(env, lambda error: np.clip(-10 * error, -1, 1), 3))
    options = ("--env", "gym:tasks:Regulator-v0", "--env-set", f"kwargs.respawns={str(respawns).lower()}")
    assert "Episodes      3\nSteps         600\n" in tasks.mynah("demos", "info", "log.npz", *options)


@pytest.mark.parametrize(("env_id", "count"), [("Pusher-v5", 3), ("InvertedDoublePendulum-v5", 60), ("Humanoid-v5", 6)])
def test_clean_recordings_of_mujoco_tasks_are_accepted(folder, env_id, count):
    env = gymnasium.make(env_id)
    env.action_space.seed(0)
    np.savez(folder / "log.npz", **record_arrays(env, lambda _: 0.3 * env.action_space.sample(), count))
    assert f"Episodes      {count}\n" in folder.mynah("demos", "info", "log.npz", "--env", f"gym:{env_id}")


def test_a_missing_flag_among_discrete_observations_is_found(folder):
    # Right, right, down, down, down, right.
    route = {0: 2, 1: 2, 2: 1, 6: 1, 10: 1, 14: 2}
    arrays = record_arrays(gymnasium.make("FrozenLake-v1", is_slippery=False), route.get, 3)
    arguments = ("demos", "info", "log.npz", "--env", "gym:FrozenLake-v1", "--env-set", "kwargs.is_slippery=false")
    np.savez(folder / "log.npz", **arrays)
    assert "Episodes      3\n" in folder.mynah(*arguments)
    arrays["terminated"][5] = False
    np.savez(folder / "log.npz", **arrays)
    assert "episode 0, step 5" in folder.mynah(*arguments, status=1)


def test_gaussian_noise_does_not_fit_hopper(folder):
    rng = np.random.default_rng(0)
    arrays = {"obs": rng.normal(size=(12, 11)), "terminated": np.arange(12) == 11, "rewards": np.ones(12)}
    np.savez(folder / "states.npz", **arrays)
    np.savez(folder / "steps.npz", **arrays, actions=rng.uniform(-1, 1, (12, 3)))
    for name in ["states.npz", "steps.npz"]:
        assert "does not fit" in folder.mynah("demos", "info", name, "--env", "gym:Hopper-v5", status=1)


def test_a_vector_environment_log_keeps_every_step(folder):
    envs = gymnasium.make_vec("CartPole-v1", 1, vectorization_mode="sync")
    envs.action_space.seed(0)
    observations, rows = envs.reset(seed=0)[0], []
    while sum(row[3] for row in rows) < 4:
        actions = envs.action_space.sample()
        next_observations, rewards, terminations, _, _ = envs.step(actions)
        rows.append((observations[0], actions[0], rewards[0], terminations[0]))
        observations = next_observations
    arrays = dict(zip(["obs", "actions", "rewards", "terminated"], zip(*rows, strict=True), strict=True))
    np.savez(folder / "log.npz", **arrays)
    output = folder.mynah("demos", "info", "log.npz", "--env", "gym:CartPole-v1")
    assert f"Episodes      4\nSteps         {sum(arrays['rewards']):.0f}\n" in output
