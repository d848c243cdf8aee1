"""A bridged episode depends on its seed, and not on other jobs, slots or workers."""

import numpy as np
import pytest
from bridge_support import SUITE, write_environment


@pytest.mark.parametrize("import_side_effect", ["", "LOG = open('log.txt', 'a')"])
def test_module_state_does_not_depend_on_job_order(folder, import_side_effect):
    write_environment(
        folder,
        "def get_reward(self, action): return SEEDED.random() + UNSEEDED.random() + next(COUNTER)",
        f"""
        import itertools
        SEEDED, UNSEEDED, COUNTER = np.random.default_rng(0), random.Random(), itertools.count()
        {import_side_effect}
        """,
    )
    (folder / "suite.toml").write_text(SUITE.replace("seeds = 1", "seeds = 2"))
    folder.mynah("run", "suite.toml", "--out", "all", "--jobs", "1")
    folder.mynah("run", "suite.toml", "--out", "one", "--only", "seed=1", "--jobs", "2")
    assert folder.rows("one/runs.csv") == folder.rows("all/runs.csv")[1:]


def test_episode_does_not_depend_on_slot_count(folder):
    write_environment(
        folder,
        """
        observation_space = spaces.Box(-9, 9, (17,))
        class_generator = np.random.RandomState(1)

        def __init__(self):
            self.constant = np.random.rand() + MODULE_GENERATOR.random()
            self.generator = np.random.default_rng()
            self.noise = spaces.Box(-1, 1, ())
            get_cached_generator()

        def get_observation(self):
            values = [np.random.rand(), np.random.randn(), uniform(0, 1), random.gauss(0, 1), MODULE_GENERATOR.random()]
            values += [self.class_generator.randn(), self.generator.random(), np.random.default_rng().random()]
            values += [NOISE.sample(), NESTED.sample()['part'], self.noise.sample()]
            values += [self.observation_space.sample()[0], bound_method(), closure(), partial()]
            values += [get_cached_generator().random()]
            return np.array([*values, self.constant], "f4")
        """,
        """
        import functools
        from random import uniform
        MODULE_GENERATOR = np.random.default_rng(0)
        NOISE, NESTED = spaces.Box(-1, 1, ()), spaces.Dict(part=spaces.Box(-1, 1, ()))
        bound_method = np.random.default_rng(0).normal
        closure = (lambda generator: lambda: generator.normal())(np.random.default_rng(0))
        partial = functools.partial(random.Random(0).uniform, 0, 1)

        @functools.cache
        def get_cached_generator():
            return np.random.default_rng(0)
        """,
    )
    folder.run(SUITE)
    observations = []
    # 26 episodes run in two waves of 13 slots.
    for count in (1, 15, 26):
        folder.mynah("replay", "out", "--env", "gym:custom:Custom-v0", "-n", count, "--save", f"{count}.npz")
        observations.append(np.load(folder / f"{count}.npz")["obs"])
    for subset in observations[:2]:
        np.testing.assert_array_equal(subset, observations[2][: len(subset)])
    assert [len(set(column)) for column in observations[2].T] == [26 * 5] * 16 + [1]
