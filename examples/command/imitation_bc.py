"""BC from the `imitation` library, as an algorithm of a mynah suite. mynah adds `train JOB` or `act JOB`."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy


def train(job: dict[str, Any]) -> None:
    from imitation.algorithms.bc import BC
    from imitation.data.types import Transitions

    torch.manual_seed(job["seed"])
    shown = np.load(job["demonstrations"])
    infos = np.array([{}] * len(shown["obs"]))
    actions: spaces.Space[Any]
    if "discrete" in job["actions"]:
        actions = spaces.Discrete(job["actions"]["discrete"])
    else:
        actions = spaces.Box(*np.array(job["actions"]["continuous"], np.float32).T)
    learner = BC(
        observation_space=spaces.Box(-np.inf, np.inf, shown["obs"].shape[1:]),
        action_space=actions,
        demonstrations=Transitions(shown["obs"], shown["actions"], infos, shown["next_obs"], shown["terminals"]),
        rng=np.random.default_rng(job["seed"]),
        device="cpu",
    )
    learner.train(n_batches=job["options"]["batches"], progress_bar=False)
    torch.save(learner.policy, Path(job["policy"], "policy.pt"))


def act(job: dict[str, Any]) -> None:
    policy: ActorCriticPolicy = torch.load(Path(job["policy"], "policy.pt"), weights_only=False)
    for line in sys.stdin:
        request = json.loads(line)
        if request["seeds"]:
            torch.manual_seed(request["seeds"][0])
        actions, _ = policy.predict(np.array(request["observations"], np.float32), deterministic=not request["seeds"])
        print(json.dumps({"actions": actions.tolist()}), flush=True)


if __name__ == "__main__":
    {"train": train, "act": act}[sys.argv[1]](json.loads(Path(sys.argv[2]).read_text()))
