"""A Gymnasium environment of one's own, with a dictionary observation and success in its `info`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class Reach(gymnasium.Env[Any, Any]):
    """Move a point to a goal."""

    def __init__(self, radius: float = 0.1) -> None:
        plane = spaces.Box(-np.inf, np.inf, (2,))
        self.observation_space = spaces.Dict({"goal": plane, "position": plane})
        self.action_space = spaces.Box(-1.0, 1.0, (2,))
        self.radius = radius

    def observe(self) -> dict[str, Any]:
        return {"goal": self.goal.copy(), "position": self.position.copy()}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        return self.observe(), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        self.position += 0.1 * action
        distance = float(np.linalg.norm(self.goal - self.position))
        arrived = distance < self.radius
        return self.observe(), -distance, arrived, False, {"is_success": arrived}


gymnasium.register("Reach-v0", entry_point="reach:Reach", max_episode_steps=50)
