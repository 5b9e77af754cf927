"""Run by a test, inside a network namespace that has only loopback."""

import os
import signal
import socket
import threading
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ray

import surestep
from environments import Echo
from surestep import _shares

assert [name for _, name in socket.if_nameindex()] == ["lo"] and os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
QUESTION = {"limit": 0.4, "max_cost": 1, "horizon": 1, "column": {"time": "date"}}
random = np.random.default_rng(0)


def write(day):
    rows = 6_000
    log = {"site": random.integers(3, size=rows), "cost": random.random(rows) ** 2, "behavior_probability": 0.5}
    Path(f"logs/date=2026-03-0{day}").mkdir(parents=True)
    log = pd.DataFrame(log | {"target_probability": random.uniform(0.3, 0.7, rows)})
    log.to_parquet(f"logs/date=2026-03-0{day}/0.parquet")


def figures(result):
    found = pd.json_normalize(result.to_dict()).iloc[0].to_dict()
    return {key: str(value) if isinstance(value, list) else value for key, value in found.items() if key != "notes"}


def assert_same(state=None, **more):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Some logs were read")
        there = surestep.gate("logs", **QUESTION, **more, state=state, ray=True)
    assert figures(there) == pytest.approx(figures(surestep.gate("logs", **QUESTION, **more)))


for day in range(1, 6):
    write(day)
with pytest.raises(surestep.InputError, match="ray.init"):
    surestep.gate("logs", **QUESTION, ray=True)
ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=10**8)

assert_same(state="state", by="site")
write(6)
assert_same(state="state", by="site")
assert_same(last=7_000)
with pytest.raises(surestep.InputError, match="no file that a cluster"):
    surestep.gate(pd.read_parquet("logs"), **QUESTION, ray=True)

marker, read_share = Path("died").resolve(), _shares.read_share


def die_once(keywords, order):
    result = read_share(keywords, order)
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return result


_shares.read_share = die_once
assert_same()
assert marker.exists()
_shares.read_share = read_share


@ray.remote(num_cpus=2)
class Occupant:
    def ready(self):
        return True


for call in (
    lambda: surestep.gate("logs", **QUESTION, ray=True),
    lambda: surestep.certify(Echo, lambda _: 0.0, limit=0.7, max_cost=1, horizon=1, seed=0, ray=True),
):
    occupant, warned = Occupant.remote(), threading.Event()
    ray.get(occupant.ready.remote())

    def make_room(message, *_, occupant=occupant, warned=warned):
        if "no free CPU" in str(message):
            warned.set()
            ray.kill(occupant)

    while ray.available_resources().get("CPU"):
        warned.wait(0.1)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = make_room
        assert call().verdict == "accept" and warned.is_set()
ray.shutdown()
