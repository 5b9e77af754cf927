"""Workers run the caller's policy and environment, or the call is refused."""

import importlib
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest

import surestep
from environments import Echo
from surestep import InputError
from surestep._globals import captured
from surestep._replay import _differ_on_average

QUESTION = {"limit": 0.5, "max_cost": 1, "horizon": 1, "seed": 0, "threads": 1}

# A connection stands for any native handle: it has a state, and cannot be pickled.
HEAD = """
import sqlite3, threading
import numpy as np
from environments import Echo

def connected(action=0):
    handle = sqlite3.connect(":memory:")
    handle.execute(f"pragma user_version = {action}")
    return handle

def stored(handle):
    return handle.execute("pragma user_version").fetchone()[0] if handle else 0

class Model:
    def __init__(self, extra):
        self.action, self.extra = 0, extra
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    def imported(source, folder="own"):
        (tmp_path / folder).mkdir()
        Path(tmp_path, folder, "agent.py").write_text(HEAD + source)
        monkeypatch.syspath_prepend(tmp_path / folder)
        return importlib.import_module("agent")

    yield imported
    sys.modules.pop("agent", None)


@pytest.mark.parametrize("extra", ["threading.Lock()", "connected()", "{'log': [open('log', 'a')], 'db': connected()}"])
def test_a_changed_value_beside_one_that_cannot_be_pickled_arrives(module, extra):
    agent = module(f"MODEL = Model({extra})\ndef act(_): return MODEL.action")
    agent.MODEL.action = 1
    assert surestep.certify(Echo, agent.act, **QUESTION).verdict == "reject"


@pytest.mark.parametrize("first", ["None", "connected()"])
def test_a_changed_handle_is_named(module, first):
    agent = module(f"HANDLE = {first}\ndef act(_): return stored(HANDLE)")
    assert surestep.certify(Echo, agent.act, **QUESTION).verdict == "accept"
    agent.HANDLE = agent.connected(1)
    with pytest.raises(InputError, match="another policy.*agent.HANDLE"):
        surestep.certify(Echo, agent.act, **QUESTION)


def test_following_the_advice_gives_the_true_verdict(module):
    agent = module(
        "class Policy:\n"
        "    def __call__(self, _): return stored(self.handle)\n"
        "    def __getstate__(self): return stored(self.handle)\n"
        "    def __setstate__(self, action): self.handle = connected(action)\n"
    )
    policy = agent.Policy()
    policy.handle = agent.connected(1)
    assert surestep.certify(Echo, policy, **QUESTION).verdict == "reject"


def test_an_environment_that_uses_an_uncopied_value_is_refused(module):
    agent = module(
        "WORLD = Model(connected())\n"
        "class Windy(Echo):\n    def step(self, action): return super().step(stored(WORLD.extra))\n"
        "class Hot(Echo):\n    def step(self, action): return super().step(WORLD.action)\n"
    )
    agent.WORLD.action, agent.WORLD.extra = 1, agent.connected(1)
    assert surestep.certify(agent.Hot, lambda _: 0, **QUESTION).verdict == "reject"
    with pytest.raises(InputError, match="agent.WORLD.extra"):
        surestep.certify(agent.Windy, lambda _: 0, **QUESTION)
    with pytest.raises(InputError, match="agent.WORLD.extra"):
        surestep.train(agent.Windy, **QUESTION, out="run")


@pytest.mark.parametrize(
    "change",
    [
        lambda agent: setattr(agent.World, "charge", lambda self: 1),
        lambda agent: agent.World.charge.__defaults__[0].update(cost=1),
        lambda agent: setattr(agent, "backend", np),
    ],
)
def test_a_changed_method_default_or_module_arrives(module, change):
    agent = module(
        "backend = threading\n"
        "class World(Echo):\n"
        "    def charge(self, settings={'cost': 0}): return settings['cost'] + (backend is np)\n"
        "    def step(self, action): return super().step(self.charge())\n"
    )
    change(agent)
    assert surestep.certify(agent.World, lambda _: 0, **QUESTION).verdict == "reject"


@pytest.mark.filterwarnings("ignore:.*does not repeat")
@pytest.mark.parametrize("draw", ["0.5", "np.random.rand()", "RANDOM.random()", "np.random.default_rng().random()"])
def test_a_setting_of_an_installed_package_shows_in_the_actions(module, draw):
    source = f"CHANCE, RANDOM = 0.1, np.random.default_rng()\ndef act(_): return int({draw} < CHANCE)"
    agent = module(source, folder="site-packages")
    assert surestep.certify(Echo, agent.act, **QUESTION).verdict == "accept"
    agent.CHANCE = 0.7
    with pytest.raises(InputError, match="another policy"):
        surestep.certify(Echo, agent.act, **QUESTION)


def test_the_comparison_of_distributions_refuses_no_equal_ones():
    generator = np.random.default_rng(0)

    def actions(shift=0):
        return list(generator.exponential(size=(400, 2, 1)) + shift)

    assert not any(_differ_on_average(actions(), actions()) for _ in range(30))
    assert _differ_on_average(actions(), actions(0.7))


def test_the_comparison_leaves_the_caller_as_it_was():
    class Lazy:
        def __call__(self, _):
            self.file = getattr(self, "file", None) or os.scandir()
            return (generator.random() + np.random.rand() + random.random()) / 30

    def states():
        return generator.bit_generator.state, np.random.get_state()[1].tolist(), random.getstate()

    generator, policy = np.random.default_rng(0), Lazy()
    before = states()
    assert surestep.certify(Echo, policy, **QUESTION).verdict == "accept"
    assert states() == before and not vars(policy)


LARGE = """
WEIGHTS, BUFFER, RAW = np.zeros(20_000), np.zeros(1_000_000), bytes(100_000)
def learn(): return BUFFER.mean()
def first(): return int(WEIGHTS[0])
def act(_): return first()
def hidden(name): return globals()[name[::-1]]
class Direct(Echo):
    def step(self, action): return super().step(first())
class Hidden(Echo):
    def step(self, action): return super().step(int(hidden("STHGIEW")[0]))
class Forgiving(Echo):
    def step(self, action):
        try: action = int(hidden("STHGIEW")[0])
        except Exception: pass
        return super().step(action)
class Native(Echo):
    def step(self, action): return super().step(b"".join([hidden("WAR")])[0])
"""


def test_workers_get_only_the_large_variables_that_they_use(module):
    agent = module(LARGE)
    for roots in (agent.act, agent.Direct, lambda: agent.Direct()):
        copied = captured([roots]).owners["agent",]
        assert "WEIGHTS" in copied and "BUFFER" not in copied
    agent.WEIGHTS[0] = 1
    assert surestep.certify(Echo, agent.act, **QUESTION).verdict == "reject"


@pytest.mark.parametrize("name", ["Direct", "Hidden", "Forgiving", "Native"])
def test_a_large_variable_arrives_however_it_is_reached(module, name):
    agent = module(LARGE)
    agent.WEIGHTS[0], agent.RAW = 1, b"\1" * 100_000
    assert surestep.certify(getattr(agent, name), lambda _: 0, **QUESTION).verdict == "reject"
