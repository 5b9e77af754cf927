"""Seeds every random generator of a worker anew for each episode.

Each worker has a copy of the user's policy and environment. Copies of a seeded generator would make the same draws, so
episodes would not be independent, and the gate's confidence would be false.
"""

import gc
import hashlib
import random
import sys
from typing import Any

import numpy as np

_KINDS = (np.random.Generator, np.random.RandomState, random.Random)


def _mixed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def _state(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.bit_generator.state if hasattr(generator, "bit_generator") else generator.get_state(legacy=False)


class Generators:
    """The generators that exist in this process. Each is known by the state that it was found in."""

    def __init__(self) -> None:
        # The modules' own generators start from entropy, so they are seeded by name.
        shared = [getattr(function, "__self__", None) for function in (random.random, np.random.rand)]
        found = [it for it in gc.get_objects() if issubclass(type(it), _KINDS) and type(it) is not random.SystemRandom]
        self._found = [(it, _mixed(_state(it))) for it in found if not any(it is known for known in shared)]

    def seed(self, seed: int) -> None:
        random.seed(_mixed(seed, "random"))
        np.random.seed(_mixed(seed, "numpy") >> 32)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(_mixed(seed, "torch"))
        for generator, key in self._found:
            if isinstance(generator, random.Random):
                generator.seed(_mixed(seed, key))
            elif isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(_mixed(seed, key)).state
            else:
                kind = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
                generator.set_state(np.random.RandomState(kind(_mixed(seed, key))).get_state(legacy=False))
