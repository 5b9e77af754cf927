"""Carries the state of the user's own modules, and Gymnasium's registry, to the workers.

A function of a module is pickled by name. A worker imports the module afresh, so without this it would miss weights
that were loaded, or settings that were changed, since the import, and would run another policy than the caller's.
A value that cannot be pickled goes part by part. What is left, such as a native library's handle, is `Uncopied`.
A large value that the policy and the environment do not lead to is `Withheld`.
"""

import contextlib
import enum
import io
import pickle
import sys
import sysconfig
import types
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from ._pickling import is_larger, pickled
from ._withheld import Withheld, reached_names

_DEEPEST = 6
_MOST_BYTES_UNASKED = 1 << 16
_MOST_PARTS = 1_000
_PLUMBING = ("threading", "concurrent.futures", "multiprocessing.pool", "multiprocessing.synchronize")


@dataclass(frozen=True)
class Parts:
    """A value of the class `kind` that cannot be pickled whole."""

    kind: str
    parts: dict[Any, "Copy"]


Copy: TypeAlias = bytes | Parts | None
"""A value's pickle, or its parts, or None if it has neither."""


@dataclass(frozen=True)
class State:
    """The copied values of each owner by name. An owner is a module, or a class or function with its path in one."""

    owners: dict[tuple[str, ...], dict[str, Copy]]
    registry: dict[str, bytes]
    withheld: dict[tuple[str, ...], list[str]]


@dataclass(frozen=True)
class Uncopied:
    """A value for which a worker has what its own import made. Code reaches it through all of `names`."""

    label: str
    names: tuple[str, ...]

    def part(self, key: Any, is_attribute: bool) -> "Uncopied":
        if is_attribute:
            return Uncopied(f"{self.label}.{key}", (*self.names, key))
        return Uncopied(f"{self.label}[{key!r}]", self.names)


def _is_own(namespace: dict[str, Any]) -> bool:
    """Whether these are the variables of one of the user's modules."""
    file = str(namespace.get("__file__"))
    is_installed = file.startswith(sysconfig.get_path("stdlib")) or "site-packages" in file or "dist-packages" in file
    return file.endswith(".py") and not is_installed and str(namespace.get("__name__")).split(".")[0] != __package__


def _owners() -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    for name, module in list(sys.modules.items()):
        if type(module) is types.ModuleType and name not in ("__main__", "__mp_main__") and _is_own(vars(module)):
            yield from _owners_in((name,), module)


def _owners_in(path: tuple[str, ...], owner: Any) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """The variables of a module or class, and those of the classes and functions that it defines."""
    values = {}
    for key, value in list(vars(owner).items()):
        is_function, inner = type(value) is types.FunctionType, (*path, key)
        is_definition = is_function or issubclass(type(value), type)
        if is_definition and (value.__module__, value.__qualname__) == (path[0], ".".join(inner[1:])):
            if not is_function:
                yield from _owners_in(inner, value)
            elif defaults := {
                it: getattr(value, it) for it in ("__defaults__", "__kwdefaults__") if getattr(value, it)
            }:
                yield inner, defaults
        elif type(value) is types.ModuleType and value.__name__ == ".".join(inner):
            continue
        elif key.isidentifier() and not key.startswith(("__", "_abc_")):
            is_descriptor = len(path) > 1 and not is_function and hasattr(type(value), "__get__")
            if not is_descriptor:
                values[key] = value
    if not isinstance(owner, enum.EnumMeta):
        yield path, values


def _parts(value: Any) -> dict[Any, Any] | None:
    """All that `value` holds, or None if native code may hold more."""
    kind: Any = type(value)
    if kind is list:
        return dict(enumerate(value))
    if issubclass(kind, dict) and not getattr(value, "__dict__", None):
        return dict(value) if all(isinstance(key, str | int) for key in value) else None
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    is_plain = kind.__new__ is object.__new__ and kind.__module__ != "builtins" and not has_slots
    return dict(vars(value)) if kind is types.SimpleNamespace or (is_plain and hasattr(value, "__dict__")) else None


def _is_plumbing(value: Any) -> bool:
    """Threads, pools and files for output have no say in an episode, so a worker's own will do."""
    if issubclass(type(value), io.IOBase):
        return bool(value.closed or not value.readable())
    return type(value).__module__.startswith(_PLUMBING)


def _copies(values: dict[Any, Any], within: tuple[int, ...] = ()) -> dict[Any, Copy]:
    copies: dict[Any, Copy] = {}
    for key, value in values.items():
        if whole := pickled(value):
            copies[key] = whole
        elif id(value) not in within and not _is_plumbing(value):
            parts = _parts(value)
            if parts is None or len(parts) > _MOST_PARTS or len(within) == _DEEPEST:
                copies[key] = None
            else:
                copies[key] = Parts(type(value).__qualname__, _copies(parts, (*within, id(value))))
    return copies


def _not_needed(owners: dict[tuple[str, ...], dict[str, Any]], roots: object) -> dict[tuple[str, ...], list[str]]:
    """Each owner's large variables to which `roots` do not lead."""
    variables = defaultdict(list)
    for path in (path for path in owners if len(path) == 1):
        for name, value in list(vars(sys.modules[path[0]]).items()):
            if not name.startswith("__"):
                variables[name].append(value)
    for name, spec in getattr(sys.modules.get("gymnasium"), "registry", {}).items():
        variables[name].append(spec)
    reached = reached_names(roots, variables, _is_own)

    def is_needless(name: str, value: Any) -> bool:
        return not name.startswith("__") and name not in reached and is_larger(value, _MOST_BYTES_UNASKED)

    return {path: [name for name, it in values.items() if is_needless(name, it)] for path, values in owners.items()}


def captured(roots: object | None) -> State:
    """As much of the caller's state as `roots` may need, or without them all of it."""
    owners = dict(_owners())
    withheld = {} if roots is None else _not_needed(owners, roots)
    for path, names in withheld.items():
        owners[path] = {name: value for name, value in owners[path].items() if name not in names}
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    specs = {key: pickled(spec) for key, spec in registry.items()}
    return State(
        {path: _copies(values) for path, values in owners.items()},
        {key: spec or b"" for key, spec in specs.items()},
        withheld,
    )


class Restorer:
    """The worker's side. It touches only values that differ, in modules that the worker has imported by itself."""

    def __init__(self, state: State) -> None:
        self._waiting, self._registry = dict(state.owners), dict(state.registry)
        self._withheld = state.withheld
        self.has_withheld = False
        self.uncopied: list[Uncopied] = []

    def restore(self) -> bool:
        """Returns whether anything changed, or was found to be uncopied."""
        import gymnasium

        is_changed, known = False, len(self.uncopied)
        for key in [key for key in self._registry if key in gymnasium.registry]:
            if (spec := self._registry.pop(key)) != (pickled(gymnasium.registry[key]) or b""):
                is_changed = True
                # Without the caller's spec, the id must not make the worker's own.
                del gymnasium.registry[key]
                if spec:
                    gymnasium.registry[key] = pickle.loads(spec)
        # Unpickling a value may import more modules.
        while paths := [path for path in self._waiting if path[0] in sys.modules]:
            for path in paths:
                owner: Any = sys.modules[path[0]]
                for name in path[1:]:
                    owner = getattr(owner, name, None)
                copies = self._waiting.pop(path)
                if owner is not None:
                    is_function = isinstance(owner, types.FunctionType)
                    place = Uncopied(".".join(path), path[-1:] if is_function else ())
                    own = {key: getattr(owner, key) for key in copies} if is_function else dict(vars(owner))
                    is_changed |= self._merge(copies, own, partial(setattr, owner), place, not is_function)
                    for name in self._withheld.get(path, ()):
                        self.has_withheld = is_changed = True
                        setattr(owner, name, Withheld())
        return is_changed or len(self.uncopied) > known

    def _merge(
        self,
        copies: dict[Any, Copy],
        own: dict[Any, Any],
        put: Callable[[Any, Any], None],
        place: Uncopied,
        is_attribute: bool,
    ) -> bool:
        """Makes the worker's `own` values those of `copies`, through `put`. Returns whether anything changed."""
        is_changed = False
        for key, copy in copies.items():
            value, inner = own.get(key), place.part(key, is_attribute)
            if isinstance(copy, bytes):
                if key not in own or copy != pickled(value):
                    try:
                        put(key, pickle.loads(copy))
                        is_changed = True
                    except Exception:
                        self.uncopied.append(inner)
                continue
            parts = _parts(value) if copy and type(value).__qualname__ == copy.kind else None
            if copy is None or parts is None or any(k not in copy.parts and pickled(it) for k, it in parts.items()):
                self.uncopied.append(inner)
            if copy and parts is not None:
                holder: Any = value if isinstance(value, list | dict) else vars(value)
                is_changed |= self._merge(copy.parts, parts, holder.__setitem__, inner, holder is not value)
        return is_changed

    def register_the_rest(self) -> None:
        """Adds the environments that the caller registered by hand, which no import repeats."""
        import gymnasium

        for key in [key for key in self._registry if key not in gymnasium.registry]:
            if spec := self._registry.pop(key):
                gymnasium.registry[key] = pickle.loads(spec)


class Usage:
    """The names in all code that runs inside `watching`, but for what the function `outside` calls."""

    def __init__(self, outside: Callable[..., Any]) -> None:
        self._outside, self._is_outside = outside.__code__, False
        self._seen: set[types.CodeType] = set()
        self._names: set[str] = set()
        self._own_names: set[str] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        before = sys.getprofile()
        sys.setprofile(self._notice)
        try:
            yield
        finally:
            sys.setprofile(before)

    def reaches(self, value: Uncopied) -> bool:
        """Only the user's own code can name the variable, and any code its attributes."""
        variable, *attributes = value.names
        return variable in self._own_names and self._names.issuperset(attributes)

    def _notice(self, frame: types.FrameType, event: str, _: object) -> None:
        if frame.f_code is self._outside and event in ("call", "return"):
            self._is_outside = event == "call"
        elif event == "call" and not self._is_outside and frame.f_code not in self._seen:
            self._add(frame.f_code, frame.f_globals)

    def _add(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        """With the functions that it names, which a later step may call."""
        self._seen.add(code)
        self._names.update(code.co_names)
        if namespace.get("__name__") == "__main__" or _is_own(namespace):
            self._own_names.update((code.co_name, *code.co_names))
            for function in map(namespace.get, code.co_names):
                if type(function) is types.FunctionType and function.__code__ not in self._seen:
                    self._add(function.__code__, function.__globals__)
