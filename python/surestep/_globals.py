"""Carries the state of the user's own modules, and Gymnasium's registry, to the workers.

A function of a module is pickled by name. A worker imports the module afresh, so without this it would miss weights
that were loaded, or settings that were changed, since the import, and would run another policy than the caller's.
"""

import contextlib
import pickle
import sys
import sysconfig
import types
import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

State: TypeAlias = dict[tuple[str, ...], dict[str, bytes]]
"""The pickled values of each owner by name. An owner is a module, a module and a class, or the registry."""

_REGISTRY = ("gymnasium", "registry")


def _pickled(value: object) -> bytes | None:
    """None for a lock, a file or the like, which the worker's own import has to make."""
    import cloudpickle

    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return bytes(cloudpickle.dumps(value))
    return None


def _own_modules() -> Iterator[tuple[str, types.ModuleType]]:
    library = sysconfig.get_path("stdlib")
    for name, module in list(sys.modules.items()):
        file = str(vars(module).get("__file__")) if type(module) is types.ModuleType else ""
        is_installed = file.startswith(library) or "site-packages" in file or "dist-packages" in file
        if (
            file.endswith(".py")
            and not is_installed
            and name.split(".")[0] not in ("__main__", "__mp_main__", __package__)
        ):
            yield name, module


def captured() -> State:
    """The caller's state."""
    owners: dict[tuple[str, ...], Any] = {_REGISTRY: getattr(sys.modules.get("gymnasium"), "registry", {})}
    for name, module in _own_modules():
        owners[name,] = {
            key: it for key, it in vars(module).items() if type(it) is not types.ModuleType and key.isidentifier()
        }
        for key, kind in owners[name,].items():
            if isinstance(kind, type) and kind.__module__ == name:
                owners[name, key] = {key: it for key, it in vars(kind).items() if not hasattr(type(it), "__get__")}
    state = {
        owner: {key: _pickled(it) for key, it in values.items() if key[:2] != "__"} for owner, values in owners.items()
    }
    return {owner: {key: it for key, it in values.items() if it is not None} for owner, values in state.items()}


class Restorer:
    """The worker's side. It touches only values that differ, in modules that the worker has imported by itself."""

    def __init__(self, state: State) -> None:
        self._waiting = dict(state)
        self._registry = self._waiting.pop(_REGISTRY)

    def restore(self) -> bool:
        """Returns whether anything changed."""
        import gymnasium

        is_changed = False
        for key in [key for key in self._registry if key in gymnasium.registry]:
            if (pickled := self._registry.pop(key)) != _pickled(gymnasium.registry[key]):
                gymnasium.registry[key], is_changed = pickle.loads(pickled), True
        for path in [path for path in self._waiting if path[0] in sys.modules]:
            owner = getattr(sys.modules[path[0]], path[1], None) if path[1:] else sys.modules[path[0]]
            for key, pickled in self._waiting.pop(path).items():
                if owner is not None and (key not in vars(owner) or pickled != _pickled(vars(owner)[key])):
                    # An enumeration's members, for one, cannot be set, and cannot have changed either.
                    with contextlib.suppress(AttributeError):
                        setattr(owner, key, pickle.loads(pickled))
                        is_changed = True
        return is_changed

    def register_the_rest(self) -> None:
        """Adds the environments that the caller registered by hand, which no import repeats."""
        import gymnasium

        for key in [key for key in self._registry if key not in gymnasium.registry]:
            gymnasium.registry[key] = pickle.loads(self._registry.pop(key))
