"""Keeps large variables that an episode has no use for from the workers.

Whether code uses a variable is guessed from the names in it. A wrong guess must not make a worker run another policy,
so a worker does not keep what its own import made of such a variable. It gets a `Withheld` instead, and at the first
touch the workers start again with everything.
"""

import gc
import re
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

_MOST_PARTS = 10_000
_MOST_VISITS = 500_000
_LONGEST_PATH = 200
"""Of a string that may name a variable, such as an entry point."""


class WholeStateNeeded(Exception):
    """A worker used a variable that it was not given."""


def _touched(*_: object, **__: object) -> NoReturn:
    Withheld.was_touched = True
    raise WholeStateNeeded


class Withheld:
    """Stands in a worker for a variable that was not copied. A touch is remembered even if its exception is caught."""

    was_touched = False

    __getattribute__ = __setattr__ = __call__ = _touched


# Python looks operators up on the class, and not through `__getattribute__`.
_UNARY = "bool len iter next reversed hash repr str format bytes int float index neg pos abs invert enter buffer"
_OTHERS = "getitem setitem delitem contains eq ne lt le gt ge"
_BINARY = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift"
for _operator in [*_UNARY.split(), *_OTHERS.split(), *_BINARY.split(), *(f"r{it}" for it in _BINARY.split())]:
    setattr(Withheld, f"__{_operator}__", _touched)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):
            yield constant


def reached_names(
    roots: object, variables: Mapping[str, Sequence[Any]], is_own: Callable[[dict[str, Any]], bool]
) -> set[str]:
    """The names in the user's code that `roots` lead to. A name leads on to all `variables` that have it."""

    def is_users(namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == "__main__" or is_own(namespace)

    def parts_of(value: Any) -> list[Any]:
        kind = type(value)
        if kind is str:
            words = {value, *re.split("[.:]", value)} - names if len(value) <= _LONGEST_PATH else set()
            names.update(words)
            return [variable for word in words for variable in variables.get(word, ())]
        if kind is types.FunctionType:
            used = list(_names_in(value.__code__)) if is_users(value.__globals__) else []
            held = [value.__closure__, value.__defaults__, value.__kwdefaults__, *vars(value).values()]
            return [*used, *map(value.__globals__.get, used), *held]
        if issubclass(kind, type):
            is_followed = is_users(getattr(sys.modules.get(value.__module__), "__dict__", {}))
            return [*vars(value).values(), *value.__bases__] if is_followed else []
        if issubclass(kind, types.ModuleType | types.FrameType):
            return []
        return [kind, *(part for part in gc.get_referents(value) if type(part) not in (int, float))]

    names: set[str] = set()
    seen, waiting = {id(roots)}, [roots]
    for value in waiting:
        fresh = {id(part): part for part in parts_of(value) if id(part) not in seen}
        # One huge container must not crowd out the code.
        if len(fresh) <= _MOST_PARTS and len(waiting) <= _MOST_VISITS:
            seen.update(fresh)
            waiting.extend(fresh.values())
    return names
