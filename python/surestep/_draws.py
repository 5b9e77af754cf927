"""The generator from which a policy draws its actions."""

import os
import random
import weakref
from typing import Any


class _Unseeded(random.Random):
    """A copy of it, by pickle or by a fork, draws other numbers. Workers that share a policy must not act in step."""

    def __reduce__(self) -> tuple[Any, ...]:
        return generator, (None,)


_UNSEEDED: "weakref.WeakSet[_Unseeded]" = weakref.WeakSet()


def generator(seed: int | None) -> random.Random:
    """With a seed, its draws and those of its copies are repeatable."""
    if seed is not None:
        return random.Random(seed)
    unseeded = _Unseeded()
    _UNSEEDED.add(unseeded)
    return unseeded


def _reseed() -> None:
    for unseeded in list(_UNSEEDED):
        unseeded.seed()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed)
