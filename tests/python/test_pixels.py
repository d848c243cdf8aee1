"""Pictures and dictionaries from the bridge go through the convolutions, and out again as ONNX."""

import numpy as np
import onnx
import onnxruntime
import pytest

# A square is in the top or the bottom half of a noisy picture, and `flip` says which action that asks for.
MODULE = """
import gymnasium, numpy as np
from gymnasium import spaces

class Spot(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, shape):
        self.shape = tuple(shape)
        self.observation_space = spaces.Dict(flip=spaces.Box(0, 1, (1,)), frame=spaces.Box(0, 255, shape, np.uint8))

    def observe(self):
        half, flip, y, x = self.np_random.integers([2, 2, 10, 30])
        picture = self.np_random.integers(0, 40, (40, 44, 6), np.uint8)
        picture[20 * half + y :, x:][:10, :10] = 255
        self.right = half ^ flip
        frame = {(40, 44, 3): picture[..., :3], (2, 40, 44, 3): np.stack([picture[..., :3], picture[..., 3:]])}
        return {"flip": np.float32([flip]), "frame": frame.get(self.shape, picture.transpose(2, 0, 1))}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        reward = float(action == self.right)
        return self.observe(), reward, False, False, {}

gymnasium.register("Spot-v0", entry_point=Spot, max_episode_steps=10)
"""
SUITE = """
seeds = 1
eval.episodes = 20
curves.points = 0
grid = [{{ envs = "spot", algorithms = "dqn" }}]
envs.spot = {{ base = "gym:mine:Spot-v0", kwargs.shape = {} }}
algorithms.dqn = {{ steps = 5000, warmup_steps = 200, discount = 0, batch_size = 16, learning_rate = 0.001 }}
"""


@pytest.mark.parametrize("shape", [[40, 44, 3], [6, 40, 44], [2, 40, 44, 3]])
def test_a_learner_joins_a_picture_to_a_vector_and_its_export_acts_alike(folder, shape):
    (folder / "mine.py").write_text(MODULE)
    folder.run(SUITE.format(shape))
    assert float(folder.rows()[0]["return_mean"]) > 9.5

    folder.mynah("export", "out", "--format", "onnx")
    folder.mynah("replay", "out", "--allow-exec", "-n", "5", "--save", "played.npz")
    played, [model] = np.load(folder / "played.npz"), (folder / "out/export").glob("*.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in onnx.load(model).graph.node].count("Conv") == 3
    [found] = onnxruntime.InferenceSession(model).run(["actions"], {"observations": played["obs"]})
    np.testing.assert_array_equal(found, played["actions"])
