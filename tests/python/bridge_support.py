"""A small Gymnasium environment and suite that tests adapt."""

import textwrap

ENVIRONMENT = """
import os, random
import gymnasium, numpy as np
from gymnasium import spaces
{module_code}

class Base(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(-9, 9, (2,))

    def get_observation(self):
        return self.np_random.uniform(-1, 1, 2).astype("f4")

    def get_reward(self, action):
        return 1.0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.get_observation(), {{}}

    def step(self, action):
        return self.get_observation(), float(self.get_reward(action)), False, False, {{}}

class Custom(Base):
{class_code}

gymnasium.register("Custom-v0", entry_point=Custom, max_episode_steps=5, disable_env_checker=True)
"""
SUITE = """
seeds = 1
eval.episodes = 4
curves.points = 0
grid = [{ envs = "custom", algorithms = "ppo" }]
algorithms.ppo = { steps = 64, slots = 2, rollout_steps = 32 }
[envs.custom]
base = "gym:custom:Custom-v0"
"""
COMMAND_SUITE = """
seeds = 1
eval.episodes = 2
curves.points = 0
grid = [{ envs = "CartPole-v1", algorithms = "external" }]
[algorithms.external]
demonstrations = false
"""


def write_environment(directory, class_code="pass", module_code=""):
    class_code = textwrap.indent(textwrap.dedent(class_code), "    ")
    source = ENVIRONMENT.format(class_code=class_code, module_code=textwrap.dedent(module_code))
    (directory / "custom.py").write_text(source)


def read_returns(folder, name="out/runs.csv"):
    return [float(row["return_mean"]) for row in folder.rows(name)]


def has_trained(output):
    return "[1/" in output
