"""Tells whether a reinforcement-learning update is sound, and gives you one that is.

Each command of the `surestep` program is a function of the same name, with its options as keywords. Each takes
`report`, a file for its page, and its result shows that page in a notebook.
"""

from . import results
from ._certify import certify
from ._commands import analyze, diagnose, evaluate, examples, gate, improve, learn, solve, train, verify
from ._errors import Fault, InputError
from ._gate import Episode, Gate
from ._learner import Learner
from ._minari import minari_columns
from ._monitor import Monitor
from ._native import VERSION
from ._plan import PlanPolicy
from ._policy import NetworkPolicy, TablePolicy, load_policy
from ._pool import WorkerError
from ._problem import Problem
from ._value_table import load_values

__version__ = VERSION
__all__ = [
    "Episode",
    "Fault",
    "Gate",
    "InputError",
    "Learner",
    "Monitor",
    "NetworkPolicy",
    "PlanPolicy",
    "Problem",
    "TablePolicy",
    "WorkerError",
    "analyze",
    "certify",
    "diagnose",
    "evaluate",
    "examples",
    "gate",
    "improve",
    "learn",
    "load_policy",
    "load_values",
    "minari_columns",
    "results",
    "solve",
    "train",
    "verify",
]
