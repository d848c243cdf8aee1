"""Serves a batch of Gymnasium environments to mynah, over the socket that is its standard input.

A request is a letter, a length and that many bytes. A reply is the same, with + for an answer or - for a failure.
What an environment prints goes to a log, and never near the socket.
"""

from __future__ import annotations

import contextlib
import difflib
import faulthandler
import gc
import hashlib
import importlib
import inspect
import json
import os
import platform
import shlex
import signal
import site
import socket
import struct
import sys
import sysconfig
import traceback
from typing import Any, Callable

from mynah_actions import describe_quantization, get_action_bounds
from mynah_fork import CLOSED_EXIT_CODE, list_resources, wait_for_fork
from mynah_imports import import_environment_module
from mynah_random import SlotGenerators, seed_globals

HEADER = struct.Struct("<cI")
TERMINATED, TRUNCATED, JUDGED, SUCCEEDED = 1, 2, 4, 8
MAX_LOG_BYTES = 1 << 20
PIP_NAMES = {
    "cv2": "opencv-python",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "sklearn": "scikit-learn",
    "mujoco": "gymnasium[mujoco]",
}


class Refusal(Exception):
    """A failure whose message says all, with no traceback."""


def leaves(space: Any, path: tuple[Any, ...] = (), sort_keys: bool = True) -> list[tuple[tuple[Any, ...], Any]]:
    """The parts of a space, each with its key path. Without `sort_keys` the order is that of `spaces.flatten`."""
    if isinstance(space, gymnasium.spaces.Dict):
        keys = sorted(space.spaces) if sort_keys else space.spaces
        return [leaf for key in keys for leaf in leaves(space[key], (*path, key), sort_keys)]
    if isinstance(space, gymnasium.spaces.Tuple):
        return [leaf for key, part in enumerate(space.spaces) for leaf in leaves(part, (*path, key), sort_keys)]
    if not space.is_np_flattenable or isinstance(space, gymnasium.spaces.Text):
        raise Refusal(f"its observation space holds {space}, which is not a Box, Discrete or a dictionary of them")
    return [(path, space)]


def is_box(space: Any) -> bool:
    return isinstance(space, gymnasium.spaces.Box)


def is_image(space: Any) -> bool:
    return is_box(space) and space.dtype == np.uint8


def encoding(space: Any) -> list[dict[str, Any]]:
    """How a file holds one part of an observation."""
    if isinstance(space, (gymnasium.spaces.Discrete, gymnasium.spaces.MultiDiscrete)):
        counts = np.ravel(space.n if isinstance(space, gymnasium.spaces.Discrete) else space.nvec).tolist()
        return [
            {"choice": {"first": first, "count": count}} for first, count in zip(np.ravel(space.start).tolist(), counts)
        ]
    return [{"bytes" if is_image(space) else "floats": int(gymnasium.spaces.flatdim(space))}]


def describe_components(space: Any) -> list[dict[str, Any]]:
    """The name, column count and declared position of each part of a Dict or Tuple space, in sorted order."""
    declared_paths = [path for path, _ in leaves(space, sort_keys=False)]
    return [
        {
            "name": "/".join(map(str, path)),
            "width": int(np.prod(part.shape)),
            "declared_index": declared_paths.index(path),
        }
        for path, part in leaves(space)
        if path
    ]


def describe_spec(env: Any) -> dict[str, Any]:
    """The id and the scalar constructor arguments of `env`, including defaults."""
    parameters = inspect.signature(type(env.unwrapped)).parameters
    arguments = {name: parameter.default for name, parameter in parameters.items()} | env.spec.kwargs
    scalars = {
        name: value
        for name, value in arguments.items()
        if type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value))
    }
    return {"id": env.spec.id, "kwargs": scalars}


class Batch:
    def __init__(self, request: dict[str, Any]) -> None:
        arguments = request["kwargs"]
        if request["horizon"]:
            arguments["max_episode_steps"] = request["horizon"]
        if request["render"]:
            arguments["render_mode"] = "rgb_array"
        env_packages = {name.partition(".")[0] for name in list_environment_modules(request["id"])} - {"gymnasium"}
        self.generators = SlotGenerators(
            lambda: gymnasium.make(request["id"], **arguments), request["slots"], env_packages
        )
        self.envs = self.generators.envs
        # Gymnasium's own environments step with `np_random` alone, and the cheapest would be slowed by a fifth.
        self.swaps_generators = bool(env_packages)
        self.action_limits: list[float] = request["action_bounds"]
        self.success: str = request["success"]
        self.live = [False] * len(self.envs)
        self.state_setters: dict[int, Callable[[Any], None]] = {}
        self.space = self.envs[0].action_space
        self.parts = leaves(self.envs[0].observation_space)
        sizes = [
            sum(gymnasium.spaces.flatdim(part) for _, part in self.parts if is_image(part) == kind)
            for kind in (False, True)
        ]
        row = [("floats", "f4", (sizes[0],)), ("reward", "f4"), ("bytes", "u1", (sizes[1],)), ("flags", "u1")]
        self.rows = np.zeros(len(self.envs), dtype=row)
        self.floats, self.rewards, self.bytes, self.flags = (self.rows[name] for name, *_ in row)
        whole = self.envs[0].observation_space
        self.shape = whole.shape if is_box(whole) and not is_image(whole) and len(whole.shape) == 1 else "not a vector"

    def describe(self, _: bytes) -> bytes:
        horizon = self.envs[0].spec.max_episode_steps
        if not horizon:
            raise Refusal("it has no time limit; give it a `horizon` under [envs]")
        quantization = None
        if isinstance(self.space, gymnasium.spaces.Discrete) and not self.action_limits:
            actions: dict[str, Any] = {"discrete": int(self.space.n)}
        elif is_box(self.space):
            try:
                bounds = get_action_bounds(self.space, self.action_limits)
            except ValueError as error:
                raise Refusal(str(error)) from None
            actions = {"continuous": bounds.astype("f4").tolist()}
            quantization = describe_quantization(bounds, self.space.dtype)
        else:
            expected = "a Box, since `action_bounds` is set" if self.action_limits else "Discrete or a Box"
            raise Refusal(f"its action space is {self.space}; it must be {expected}")
        fields = [
            {
                "name": ".".join(map(str, path)) or "obs",
                "shape": list(part.shape) if is_box(part) else [int(gymnasium.spaces.flatdim(part))],
                "element": "u8" if is_image(part) else "f32",
            }
            for path, part in self.parts
        ]
        parts = [piece for _, part in self.parts for piece in encoding(part)]
        description = {
            "observations": fields,
            "actions": actions,
            "horizon": horizon,
            "encoding": {
                "parts": parts,
                "first_action": int(getattr(self.space, "start", 0)),
                "components": describe_components(self.envs[0].observation_space),
                "env_spec": describe_spec(self.envs[0]),
            },
            "quantization": quantization,
            "time_step": get_time_step(self.envs[0].unwrapped),
        }
        return json.dumps(description).encode()

    def write(self, slot: int, observation: Any) -> None:
        if getattr(observation, "shape", None) == self.shape:
            self.floats[slot] = observation
            return
        values: tuple[list[Any], list[Any]] = ([np.zeros(0)], [np.zeros(0)])
        for path, part in self.parts:
            value = observation
            for key in path:
                value = value[key]
            if is_box(part) and np.shape(value) != part.shape:
                raise Refusal(f"it gave an observation of the shape {np.shape(value)}, and its space has {part.shape}")
            values[is_image(part)].append(gymnasium.spaces.flatten(part, value))
        self.floats[slot], self.bytes[slot] = np.concatenate(values[0]), np.concatenate(values[1])

    def reset(self, request: bytes) -> bytes:
        slot, seed = struct.unpack("=II", request)
        if os.fstat(2).st_size > MAX_LOG_BYTES:
            os.ftruncate(2, 0)
        self.generators.seed_slot(slot, seed)
        result = self.envs[slot].reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise Refusal("its `reset` must return (observation, info)")
        self.write(slot, result[0])
        self.live[slot] = True
        return bytes(self.rows[slot].tobytes())

    def step(self, request: bytes) -> bytes:
        actions = np.frombuffer(request, "f4")
        if is_box(self.space):
            actions = actions.reshape(-1, *self.space.shape).astype(self.space.dtype)
        else:
            actions = (actions.astype(int) + self.space.start).tolist()
        self.flags[:] = 0
        for slot, (env, action, live) in enumerate(zip(self.envs, actions, self.live)):
            if live:
                if self.swaps_generators:
                    self.generators.activate_slot(slot)
                observation, reward, terminated, truncated, info = env.step(action)
                self.rewards[slot] = reward if isinstance(reward, float) else number(reward)
                self.write(slot, observation)
                if terminated or truncated:
                    self.live[slot] = False
                    self.flags[slot] = (TERMINATED if terminated else TRUNCATED) | self.verdict(info)
        return bytes(self.rows.tobytes())

    def verdict(self, info: dict[str, Any]) -> int:
        if self.success not in info and difflib.get_close_matches(self.success, [*map(str, info)], cutoff=0.8):
            raise Refusal(f"an episode's last `info` has no `{self.success}`; its keys are {list(info)}")
        key = self.success or next((key for key in ("is_success", "success") if key in info), None)
        return 0 if key is None else JUDGED | (SUCCEEDED if info.get(key) else 0)

    def set_state(self, request: bytes) -> bytes:
        """Sets a slot to the state behind an observation. Returns why it cannot, if it cannot."""
        (slot,), observation = struct.unpack("=I", request[:4]), np.frombuffer(request[4:], "f4").astype(float)
        if slot not in self.state_setters or not self.live[slot]:
            self.reset(struct.pack("=II", slot, 0))
            setter = find_state_setter(self.envs[slot].unwrapped, self.floats[slot])
            if setter is None:
                return b"it cannot be set to a state"
            self.state_setters[slot] = setter
        self.state_setters[slot](observation)
        return b""

    def image(self, _: bytes) -> bytes:
        picture = self.envs[0].render()
        if picture is None:
            return bytes(8)
        height, width, _depth = np.shape(picture)
        return struct.pack("=II", width, height) + bytes(np.asarray(picture, "u1")[..., :3].tobytes())

    def close(self, _: bytes) -> bytes:
        while self.envs:
            self.envs.pop().close()
        return b""


def find_state_setter(env: Any, observation: Any) -> Callable[[Any], None] | None:
    """Supports MuJoCo and toy-text tasks, and any `env` whose `state` attribute equals its current `observation`."""
    if isinstance(env.observation_space, gymnasium.spaces.Discrete) and hasattr(env, "P"):
        # The observation is one-hot, and `s` is the index of the state in the transition table `P`.
        is_state_index = len(observation) == env.observation_space.n and getattr(env, "s", None) == observation.argmax()
        return (lambda values: setattr(env, "s", int(values.argmax()))) if is_state_index else None
    state_size = len(env.state_vector()) if hasattr(env, "state_vector") else 0
    # MuJoCo tasks omit up to two leading positions from the observation.
    sizes = [size for size in range(state_size, state_size - 3, -1) if 0 < size <= len(observation)]
    size = next((size for size in sizes if np.allclose(env.state_vector()[-size:], observation[:size])), 0)

    def set_mujoco_state(values: Any) -> None:
        state = np.concatenate([np.zeros(state_size - size), values[:size]])
        env.set_state(state[: env.model.nq], state[env.model.nq :])

    if size:
        return set_mujoco_state
    if np.shape(getattr(env, "state", None)) == observation.shape and np.allclose(env.state, observation):
        return lambda values: setattr(env, "state", values)
    return None


def number(reward: Any) -> float:
    if np.size(reward) != 1 or reward is None:
        raise Refusal(f"it gave the reward {reward!r}, which is not one number")
    return float(np.ravel(reward)[0])


def get_time_step(env: Any) -> float:
    """Returns the `dt` of `env` if that is one positive number of any numeric type, and otherwise 1."""
    value = getattr(env, "dt", None)
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if not isinstance(value, (bool, str)) and 0 < (time_step := float(np.asarray(value).item())) < np.inf:
            return time_step
    return 1.0


def list_environment_modules(env_id: str) -> list[str]:
    """Returns the module that `env_id` names, if any, and the module of its entry point."""
    module_name, _, name = env_id.rpartition(":")
    entry_point = getattr(gymnasium.registry.get(name), "entry_point", None)
    source = entry_point.partition(":")[0] if isinstance(entry_point, str) else getattr(entry_point, "__module__", "")
    return [name for name in (module_name, source) if name]


def load_environment(env_id: str) -> bool:
    """Imports the code of `env_id`. Returns True if this process can then be forked for each batch."""
    global gymnasium, np
    import gymnasium
    import numpy as np

    resources = list_resources()
    seed_globals(0)
    if module_name := env_id.rpartition(":")[0]:
        try:
            import_environment_module(module_name)
        except ModuleNotFoundError as error:
            if error.name != module_name.partition(".")[0]:
                raise
            raise Refusal(
                f"Python has no module `{error.name}`, which the id names. Put {error.name}.py in {os.getcwd()}, "
                f"or install the package that provides it for {sys.executable}"
            ) from None
    for name in list_environment_modules(env_id):
        # `gymnasium.make` repeats a failed import, and reports it.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    # A fork's garbage collector would otherwise touch, and so copy, every page of these modules.
    gc.freeze()
    # Forks would share an open file or a child process, and would lack a thread.
    return resources is not None and list_resources() == resources


def packages() -> dict[str, str]:
    """The version of each installed package that was imported, and the hash of each module from anywhere else."""
    modules = {
        name: getattr(module, "__file__", None) for name, module in list(sys.modules.items()) if name not in AT_START
    }
    from importlib import metadata

    installed = (*site.getsitepackages(), site.getusersitepackages())
    owners, found = metadata.packages_distributions(), {"python": platform.python_version()}
    for name, path in sorted(modules.items()):
        top = name.partition(".")[0]
        # `multiprocessing` registers this shim as `__mp_main__`.
        if not isinstance(path, str) or not os.path.isfile(path) or path == __file__:
            continue
        if path.startswith(installed) or "site-packages" in path:
            found.update({owner: metadata.version(owner) for owner in owners.get(top, []) if owner not in found})
        elif not path.startswith(sysconfig.get_path("stdlib")):
            with open(path, "rb") as file:
                found[name] = "sha256:" + hashlib.sha256(file.read()).hexdigest()[:16]
    return found


def explain(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    missing: BaseException | None = error
    while missing is not None and not getattr(missing, "name", None):
        missing = missing.__cause__ or missing.__context__
    if isinstance(missing, ModuleNotFoundError) and missing.name:
        top = missing.name.partition(".")[0]
        command = shlex.join([sys.executable, "-m", "pip", "install", PIP_NAMES.get(top, top)])
        return (
            f"Python has no module `{missing.name}`. If it is yours, put it beside the suite; otherwise run: {command}"
        )
    if type(error).__module__ == "gymnasium.error":
        return str(error)
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    return "".join(line for line in lines if os.path.dirname(__file__) not in line).rstrip()


def serve() -> None:
    link = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    requests = link.makefile("rb")
    handlers: dict[bytes, Callable[[bytes], bytes]] = {}
    is_forkable = False
    while header := requests.read(HEADER.size):
        letter, size = HEADER.unpack(header)
        request, status = requests.read(size), b"+"
        try:
            if letter == b"l":
                is_forkable = load_environment(request.decode())
                reply = b""
            elif letter == b"o" and is_forkable and (pid := os.fork()):
                faulthandler.unregister(signal.SIGUSR1)
                signal.signal(signal.SIGUSR1, signal.SIG_IGN)
                wait_for_fork(pid)
                faulthandler.register(signal.SIGUSR1)
                # This answers the request that closed the fork's batch.
                reply = b"reusable"
            elif letter == b"o":
                batch, reply = Batch(json.loads(request)), b""
                handlers = {
                    b"d": batch.describe,
                    b"v": lambda _: json.dumps(packages()).encode(),
                    b"r": batch.reset,
                    b"s": batch.step,
                    b"p": batch.set_state,
                    b"i": batch.image,
                    b"c": batch.close,
                }
            else:
                reply = handlers[letter](request)
                if letter == b"c" and is_forkable:
                    os._exit(CLOSED_EXIT_CODE)
        except BaseException as error:
            status, reply = b"-", explain(error).encode(errors="replace")
        link.sendall(HEADER.pack(status, len(reply)) + reply)
    if handlers:
        handlers[b"c"](b"")
    os._exit(0)


# Imported at the first request, so that their absence can be answered.
gymnasium: Any = None
np: Any = None
AT_START = set(sys.modules)
if __name__ == "__main__":
    serve()
