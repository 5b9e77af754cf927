"""Run by a test, inside a network namespace that has only loopback."""

import os
import socket
import time
import traceback
from pathlib import Path

import pytest
import ray

import surestep
from environments import THROTTLE, Echo, Mishap, Throttle, die, overheat

assert [name for _, name in socket.if_nameindex()] == ["lo"] and os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
with pytest.raises(surestep.InputError, match="ray.init"):
    surestep.train(Throttle, **THROTTLE, out="never", ray=True)
ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=10**8)

marker = Path("died").resolve()
surestep.train(Throttle, **THROTTLE, out="local", threads=1)
# A third actor never gets a processor, and must hold nothing up.
surestep.train(lambda: Mishap(Throttle(), 3_000, die, marker), **THROTTLE, out="ray", ray=True, threads=3)
assert marker.exists()

question = {"limit": 0.7, "max_cost": 1, "horizon": 1, "seed": 0}
here, there = (
    surestep.certify(Echo, lambda _: __import__("random").random(), **question, ray=it) for it in (False, True)
)
assert here.to_dict() == there.to_dict()

with pytest.raises(ZeroDivisionError) as raised:
    surestep.train(lambda: Mishap(Throttle(), 3_000, overheat), **THROTTLE, out="failed", ray=True)
assert "in overheat" in "".join(traceback.format_exception(raised.value))
while ray.available_resources().get("CPU") != 2:
    time.sleep(0.1)
ray.shutdown()
