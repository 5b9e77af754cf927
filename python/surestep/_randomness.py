"""Seeds every random generator of a worker anew for each episode.

Each worker has a copy of the user's policy and environment. Copies of a seeded generator would make the same draws, so
episodes would not be independent, and the gate's confidence would be false.
"""

import contextlib
import gc
import hashlib
import random
import secrets
import sys
import types
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

_KINDS = (np.random.Generator, np.random.RandomState, random.Random)
_SEEDED_BY_NAME = [getattr(function, "__self__", None) for function in (random.random, np.random.rand)]


def _mixed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def _is_generator(value: object) -> bool:
    return issubclass(type(value), _KINDS) and type(value) is not random.SystemRandom and value not in _SEEDED_BY_NAME


def _state(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.bit_generator.state if hasattr(generator, "bit_generator") else generator.get_state(legacy=False)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif isinstance(generator, np.random.Generator):
        _set_state(generator, type(generator.bit_generator)(seed).state)
    else:
        kind = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
        _set_state(generator, _state(np.random.RandomState(kind(seed))))


def _seed_by_name(seed: int) -> None:
    random.seed(_mixed(seed, "random"))
    np.random.seed(_mixed(seed, "numpy") >> 32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(_mixed(seed, "torch"))


def all_generators() -> list[Any]:
    """Those of this process, but for the global ones."""
    return [it for it in gc.get_objects() if _is_generator(it)]


def fresh_seed() -> int:
    """From the system, whatever the caller has seeded. It is small enough for any reader of JSON."""
    return secrets.randbits(48)


def _is_imported(value: Any) -> bool:
    """A class of the caller's script, or a local one, comes in the pickle, with its own copy of what it refers to."""
    if issubclass(type(value), type):
        module = sys.modules.get(value.__module__)
        return value.__module__ == "builtins" or value.__qualname__.split(".")[0] in getattr(module, "__dict__", {})
    return issubclass(type(value), types.ModuleType)


def _held_by(root: object) -> Iterator[object]:
    """The generators that `root` leads to without passing through a module, in an order that every copy shares."""
    seen, waiting = {id(root)}, [root]
    for value in waiting:
        if issubclass(type(value), _KINDS):
            yield from filter(_is_generator, [value])
        elif not _is_imported(value):
            fresh = {id(it): it for it in gc.get_referents(value) if id(it) not in seen and gc.is_tracked(it)}
            seen.update(fresh)
            waiting += fresh.values()


class Generators:
    """The generators of this process, each with a key of its own."""

    def __init__(self) -> None:
        self._by_state: dict[Any, object] = {}
        self._twins: Counter[int] = Counter()
        self._keys: dict[Any, object] = {}

    def find(self, root: object) -> None:
        """Those that `root` holds are known by their order, and the rest by their state when first seen."""
        for it in all_generators():
            if it not in self._by_state:
                self._twins[state := _mixed(_state(it))] += 1
                self._by_state[it] = state, self._twins[state]
        self._keys = self._by_state | {generator: place for place, generator in enumerate(_held_by(root))}

    def seed(self, seed: int) -> None:
        _seed_by_name(seed)
        for generator, key in self._keys.items():
            _seed(generator, _mixed(seed, key))


@contextlib.contextmanager
def seeded_alike(generators: Sequence[Any], seed: int) -> Iterator[None]:
    """Gives all generators one seed, so that two processes need not pair theirs up. Their states are put back after."""
    torch = sys.modules.get("torch")
    states = [(it, _state(it)) for it in (*generators, *_SEEDED_BY_NAME)]
    devices = range(torch.cuda.device_count()) if torch and torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices) if torch else contextlib.nullcontext():
            _seed_by_name(seed)
            for generator in generators:
                _seed(generator, seed)
            yield
    finally:
        for generator, state in states:
            _set_state(generator, state)
