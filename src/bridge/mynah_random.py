"""Gives each slot its own state of the random generators that environments share.

With it an episode depends on its seed alone, and not on the number of slots or on their other episodes.
"""

from __future__ import annotations

import contextlib
import copy
import ctypes
import functools
import gc
import os
import random
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from mynah_imports import list_standard_modules

# The position and the 624 words of the Mersenne Twister, without and with padding.
TWISTER_STRUCT_SIZES = (2500, 2504)
MAX_SEARCH_DEPTH = 5
MAX_SEARCHED_ITEMS = 1000
INSTALLED_PATH_PARTS = ("/site-packages/", "/dist-packages/", "/lib/python", "/lib64/python")
CACHED_FUNCTION_TYPE: type = type(functools.cache(id))


@dataclass
class Generator:
    """A common interface to the generators of `random`, NumPy, PyTorch and Gymnasium's spaces."""

    seed: Callable[[int], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]


def is_space(value: Any) -> bool:
    return issubclass(type(value), sys.modules["gymnasium"].Space)


def adapt_space(space: Any) -> Generator:
    """The state is the generator object itself, since `Space.seed` replaces it."""
    import numpy as np

    def set_generator(generator: Any) -> None:
        space._np_random = generator

    if getattr(space, "_np_random", None) is None:
        set_generator(np.random.default_rng(random.getrandbits(64)))
    return Generator(lambda seed: set_generator(np.random.default_rng(seed)), lambda: space._np_random, set_generator)


def adapt_generator(value: Any) -> Generator | None:
    import numpy as np

    value_type = type(value)
    if issubclass(value_type, random.Random) and not issubclass(value_type, random.SystemRandom):
        return Generator(value.seed, value.getstate, value.setstate)
    if issubclass(value_type, np.random.RandomState):

        def seed_legacy_generator(seed: int) -> None:
            value.set_state(np.random.RandomState(type(value._bit_generator)(seed)).get_state(legacy=False))

        return Generator(seed_legacy_generator, lambda: value.get_state(legacy=False), value.set_state)
    if issubclass(value_type, np.random.Generator):
        bits = value.bit_generator
        return Generator(
            lambda seed: setattr(bits, "state", type(bits)(seed).state),
            lambda: bits.state,
            lambda state: setattr(bits, "state", state),
        )
    if value_type is getattr(sys.modules.get("torch"), "Generator", None):
        return Generator(value.manual_seed, value.get_state, value.set_state)
    return adapt_space(value) if is_space(value) else None


def list_captured_values(function: FunctionType) -> list[Any]:
    """The default arguments and the closure variables of `function`."""
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        # A variable that is not yet assigned has an empty cell.
        with contextlib.suppress(ValueError):
            values.append(cell.cell_contents)
    return values


def list_attributes(value: Any, module_names: set[str]) -> Iterable[Any]:
    """The items of a small container or a callable, or the attributes of an object from `module_names`."""
    value_type = type(value)
    if value_type in (list, tuple, dict, OrderedDict):
        return () if len(value) > MAX_SEARCHED_ITEMS else value.values() if isinstance(value, dict) else value
    if value_type in (MethodType, BuiltinMethodType):
        return [value.__self__]
    if value_type is functools.partial:
        return [value.func, *value.args, *value.keywords.values()]
    if value_type is CACHED_FUNCTION_TYPE:
        # Only the garbage collector exposes the cached results.
        return gc.get_referents(value)[:MAX_SEARCHED_ITEMS] if value.__module__ in module_names else ()
    if is_space(value):
        return [part for name, part in vars(value).items() if name != "_np_random"]
    is_class = issubclass(value_type, type)
    is_function = value_type is FunctionType
    module_name = getattr(value if is_class or is_function else value_type, "__module__", None)
    if not isinstance(module_name, str) or module_name not in module_names:
        return ()
    if is_function:
        return list_captured_values(value)
    try:
        # This bypasses the attribute hooks of proxy objects.
        return list((type if is_class else object).__getattribute__(value, "__dict__").values())
    except (AttributeError, TypeError):
        return ()


def find_generators(roots: Iterable[Any], module_names: set[str], visited: set[int]) -> list[Generator]:
    """Searches breadth first from `roots`. Skips the objects whose ids are in `visited`, and adds to that set."""
    generators = []
    values = list(roots)
    for _ in range(MAX_SEARCH_DEPTH + 1):
        children: list[Any] = []
        for value in values:
            if id(value) in visited or type(value) in (int, float, str):
                continue
            visited.add(id(value))
            if generator := adapt_generator(value):
                generators.append(generator)
            if generator is None or is_space(value):
                children.extend(list_attributes(value, module_names))
        values = children
    return generators


def find_instance_generators(env: Any, module_names: set[str], visited: set[int]) -> list[Generator]:
    """The generators among the attributes of `env` and its wrappers. Gymnasium seeds `_np_random` itself."""
    layers = [env]
    while layers[-1] is not env.unwrapped and hasattr(layers[-1], "env"):
        layers.append(layers[-1].env)
    visited |= {id(layer) for layer in layers}
    roots = [value for layer in layers for name, value in vars(layer).items() if name != "_np_random"]
    return find_generators(roots, module_names, visited)


def adapt_global_twister() -> Generator:
    """The generator of the `random` module. Copying its C struct is some 50 times faster than `getstate`."""
    instance: Any = random._inst
    size = random.Random.__mro__[1].__basicsize__ - object.__basicsize__
    if sys.implementation.name == "cpython" and size in TWISTER_STRUCT_SIZES:
        buffer = (ctypes.c_ubyte * size).from_address(id(instance) + object.__basicsize__)
        memory = memoryview(buffer).cast("B")
        *words, position = instance.getstate()[1]
        if memory.cast("I").tolist()[: len(words) + 1] == [position, *words]:

            def set_state(state: tuple[bytes, float | None]) -> None:
                memory[:], instance.gauss_next = state

            return Generator(random.seed, lambda: (memory.tobytes(), instance.gauss_next), set_state)
    return Generator(random.seed, random.getstate, random.setstate)


def seed_globals(seed: int, entropy_salt: int = 0) -> None:
    """Seeds the global generators, and derives the entropy of unseeded NumPy generators from them."""
    import numpy as np

    random.seed(seed)
    np.random.seed(seed)
    if hasattr(torch := sys.modules.get("torch"), "default_generator"):
        vars(torch)["default_generator"].manual_seed(seed)
    vars(np.random.bit_generator)["randbits"] = lambda bit_count: random.getrandbits(bit_count) ^ entropy_salt


class SlotGenerators:
    """Constructs the environments, and swaps generator states as execution moves between them."""

    def __init__(self, make_env: Callable[[], Any], slot_count: int, env_packages: set[str]) -> None:
        """`env_packages` are searched for generators even if they are installed."""
        import numpy as np

        self.env_packages = env_packages
        self.envs = []
        # Each slot is constructed from the same states, so that all are the same environment.
        module_generators = self.find_module_generators(set())
        initial_states = [generator.get_state() for generator in module_generators]
        for slot in range(slot_count):
            seed_globals(0, entropy_salt=slot)
            for generator, state in zip(module_generators, initial_states):
                generator.set_state(copy.deepcopy(state))
            self.envs.append(make_env())
        seed_globals(0)

        visited = {id(env.unwrapped) for env in self.envs}
        self.shared = [adapt_global_twister(), *self.find_module_generators(visited)]
        standard_modules = list_standard_modules()
        module_names = {name for name in sys.modules if name.partition(".")[0] not in standard_modules}
        if not env_packages:
            # Gymnasium's own environments do not sample their spaces, and seeding those would slow each reset.
            visited |= {id(value) for env in self.envs for value in vars(env.unwrapped).values() if is_space(value)}
        self.owned = [find_instance_generators(env, module_names, visited) for env in self.envs]
        # NumPy 1.24 can switch the global bit generator, which is far faster than copying its state.
        self.set_bit_generator: Callable[[Any], object] = getattr(np.random, "set_bit_generator", id)
        self.bit_generators = [np.random.MT19937(0) for _ in self.envs]
        if not hasattr(np.random, "set_bit_generator"):
            self.shared.append(Generator(np.random.seed, np.random.get_state, np.random.set_state))
        self.states = [[generator.get_state() for generator in self.shared] for _ in self.envs]
        self.active_slot = 0

    def list_user_modules(self) -> set[str]:
        names = set()
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            is_installed = not isinstance(path, str) or any(part in path for part in INSTALLED_PATH_PARTS)
            is_bridge = not is_installed and os.path.dirname(str(path)) == os.path.dirname(__file__)
            if name.partition(".")[0] in self.env_packages or not (is_installed or is_bridge):
                names.add(name)
        return names

    def find_module_generators(self, visited: set[int]) -> list[Generator]:
        import numpy as np

        visited |= {id(random._inst), id(np.random.mtrand._rand)}
        names = self.list_user_modules()
        namespaces = [getattr(sys.modules[name], "__dict__", {}) for name in sorted(names)]
        roots = [value for namespace in namespaces for value in namespace.values()]
        return find_generators([*roots, getattr(sys.modules.get("torch"), "default_generator", 0)], names, visited)

    def activate_slot(self, slot: int) -> None:
        # This also discards NumPy's cached normal variate, so it must happen for any number of slots.
        self.set_bit_generator(self.bit_generators[slot])
        if slot != self.active_slot:
            outgoing = self.states[self.active_slot]
            incoming = self.states[slot]
            for index, generator in enumerate(self.shared):
                outgoing[index] = generator.get_state()
                generator.set_state(incoming[index])
            self.active_slot = slot

    def seed_slot(self, slot: int, seed: int) -> None:
        import numpy as np

        self.activate_slot(slot)
        # Seeds have 31 bits. The index in the upper bits keeps these streams distinct from each other.
        for index, generator in enumerate([*self.shared[1:], *self.owned[slot]], start=1):
            generator.seed(seed if generator.seed is np.random.seed else (index << 32) + seed)
        random.seed(seed)
        np.random.seed(seed)
