"""Makes a vector environment report what its lanes, the sub-environments, really did.

Gymnasium casts every lane's info to the type of the first, so an integer 0 hides a cost of 0.9. A reset in the step
that ends an episode shows wrappers the next episode's observation in place of the last one. Both are undone here, below
any wrapper that may compute a cost. This runs only in workers, so the caller's Gymnasium is left as it is.
"""

import contextlib
import functools
import importlib
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ._arrays import doubles
from ._errors import refuse
from ._pickling import pickled
from ._steps import checked_step, last_step

_STEPPING_METHODS = ("step", "step_async", "step_wait", "reset", "reset_async", "reset_wait")


def is_vector(env: Any) -> bool:
    return hasattr(env, "single_action_space")


def layers(env: Any) -> Iterator[Any]:
    """`env` and what it wraps, from the outside in."""
    yield env
    if name := _inner_name(env):
        yield from layers(getattr(env, name))


def _inner_name(env: Any) -> str | None:
    held = getattr(env, "__dict__", {})
    return next((name for name in ("env", "venv", "_env") if hasattr(held.get(name), "step")), None)


def lanes_of(env: Any) -> list[Any]:
    """The sub-environments, if they are objects of this process."""
    lanes = getattr(list(layers(env))[-1], "__dict__", {}).get("envs")
    return lanes if is_vector(env) and isinstance(lanes, list) and len(lanes) == env.num_envs else []


@functools.cache
def _vector_modules() -> list[Any]:
    """Gymnasium 0.28 and 0.29 have a second family of vector environments, which their `make_vec` uses."""
    modules = [importlib.import_module("gymnasium.vector")]
    with contextlib.suppress(ImportError):
        modules.append(importlib.import_module("gymnasium.experimental.vector"))
    return modules


@functools.cache
def patch_gymnasium() -> None:
    """Call it before any environment is made."""
    for module in _vector_modules():
        module.VectorEnv._add_info = _without_casting(module.VectorEnv._add_info)
        for name in ("__init__", "set_attr", "call_async"):
            setattr(module.AsyncVectorEnv, name, _recorded(getattr(module.AsyncVectorEnv, name)))


def _without_casting(add_info: Callable[..., Any]) -> Callable[..., Any]:
    """Widens the batch of a key before a value of another type goes in."""

    def add(self: Any, batches: dict[str, Any], info: Mapping[str, Any], lane: int) -> Any:
        info = dict(info)
        for key, value in info.items():
            batch = batches.get(key)
            if not isinstance(batch, np.ndarray) or batch.dtype.kind not in "biuf":
                continue
            is_numeric = isinstance(value, int | float | np.generic | np.ndarray | list | tuple)
            array = np.asarray(value if is_numeric else None)
            if array.dtype.kind not in "biuf":
                batches[key] = batch.astype(object)
            elif array.dtype != batch.dtype and "f" in (array.dtype.kind, batch.dtype.kind):
                batches[key], info[key] = doubles(batch), doubles(array)[()]
            elif array.dtype != batch.dtype:
                batches[key] = batch.astype(np.result_type(batch.dtype, array.dtype))
        return add_info(self, batches, info, lane)

    return add


def _recorded(method: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps each call, because the lanes of an asynchronous environment are made again."""

    @functools.wraps(method)
    def record(self: Any, *arguments: Any, **keywords: Any) -> Any:
        vars(self).setdefault("_surestep_calls", []).append((method.__name__, arguments, keywords))
        return method(self, *arguments, **keywords)

    return record


def in_this_process(env: Any) -> Any:
    """Lanes in processes of their own would share random states that cannot be seeded from here."""
    for module in _vector_modules():
        if isinstance(env, module.AsyncVectorEnv):
            with contextlib.closing(env):
                return _synchronous(env, module)
    if name := _inner_name(env):
        inner = getattr(env, name)
        if (rebuilt := in_this_process(inner)) is not inner:
            setattr(env, name, rebuilt)
    return env


def _synchronous(env: Any, module: Any) -> Any:
    """The twin of an `AsyncVectorEnv`, with all that was set or called on its lanes."""
    base, twin_class = module.AsyncVectorEnv, module.SyncVectorEnv
    safety = sys.modules.get("safety_gymnasium.vector")
    if safety and isinstance(env, safety.SafetyAsyncVectorEnv):
        base, twin_class = safety.SafetyAsyncVectorEnv, safety.SafetySyncVectorEnv
    (_, _, built_with), *calls = env._surestep_calls
    worker = built_with.get("worker")
    changed = [name for name in _STEPPING_METHODS if getattr(type(env), name, None) is not getattr(base, name, None)]
    if worker is not None and getattr(worker, "__module__", None) != base.__module__:
        changed.append("worker")
    if changed:
        cause = f"this asynchronous environment has its own {changed[0]}, which is lost when its lanes are made again"
        raise refuse(type(env).__name__, cause, "return one plain environment that does the same, or a SyncVectorEnv")

    modes = {name: getattr(env, name) for name in ("autoreset_mode", "observation_mode") if hasattr(env, name)}
    # In its own process, each lane had its own copy of what its function refers to.
    makers = [pickle.loads(copy) if (copy := pickled(make)) else make for make in env.env_fns]
    twin = twin_class(makers, **modes)
    for name, arguments, keywords in calls:
        getattr(twin, name.removesuffix("_async"))(*arguments, **keywords)
    return twin


def stop_resetting(env: Any) -> None:
    """Turns off the `autoreset=True` of Gymnasium before 1.0. Episodes are reset from outside anyway."""
    import gymnasium

    resetting: Any = getattr(gymnasium.wrappers, "AutoResetWrapper", ())
    for layer in layers(env):
        if isinstance(layer, resetting):
            layer.step = layer.env.step


class HeldLane:
    """Puts off a lane's reset until the vector environment, with all its wrappers, has finished the step."""

    def __init__(self, env: Any) -> None:
        self._step, self._reset = env.step, env.reset
        self._ending: tuple[Any, Mapping[str, Any]] | None = None
        self._put_off: Callable[[], object] | None = None
        env.step, env.reset = self.step, self.reset

    def step(self, action: Any) -> tuple[Any, ...]:
        values = self._step(action)
        observation, _, _, terminated, truncated, info = checked_step(values)
        if not (terminated or truncated):
            return tuple(values)
        self._ending = observation, info = last_step(observation, info)
        return observation, *values[1:-1], info

    def reset(self, **keywords: Any) -> Any:
        if self._ending is None:
            return self._reset(**keywords)
        self._put_off = functools.partial(self._reset, **keywords)
        observation, info = self._ending
        return observation, dict(info)

    def release(self) -> None:
        if self._put_off:
            self._put_off()
        self._ending = self._put_off = None


def held_lanes(env: Any) -> list[HeldLane]:
    lanes = lanes_of(env)
    if len({id(list(layers(lane))[-1]) for lane in lanes}) < len(lanes):
        cause = "its lanes share one environment, so their episodes would be mixed"
        raise refuse(type(env).__name__, cause, "let each of its functions make a new environment")
    for lane in lanes:
        stop_resetting(lane)
    return [HeldLane(lane) for lane in lanes]


def time_limit(env: Any) -> int | None:
    """The longest that an episode can be. A spec may tell of another limit than the one in force, so it comes last."""
    from gymnasium.wrappers import TimeLimit

    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, TimeLimit)]
    if lanes := lanes_of(env):
        of_lanes = [limit for lane in lanes if (limit := time_limit(lane)) is not None]
        limits += [max(of_lanes)] if len(of_lanes) == len(lanes) else []
    elif not limits:
        spec = getattr(env, "spec", None)
        declared = (
            getattr(list(layers(env))[-1], "max_episode_steps", None),
            getattr(spec, "kwargs", {}).get("max_episode_steps"),
            getattr(spec, "max_episode_steps", None),
        )
        limits = [int(limit) for limit in declared if isinstance(limit, int | np.integer)][:1]
    return min((int(limit) for limit in limits if 0 < limit < np.inf), default=None)
