"""Released policies, ready to act."""

import json
import pathlib
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._actions import unflattener
from ._draws import generator
from ._errors import refuse
from ._name_types import NameTypes
from ._options import Path
from ._plan import PlanPolicy, as_name
from ._spaces import flattener
from ._values import fraction

Name = int | str | tuple[Any, ...]


class NetworkPolicy:
    """A network from `train`. Call it with an observation to get an action, as the gate did."""

    def __init__(self, content: bytes, seed: int | None = None) -> None:
        self._network, self._random = _native.Network(content), generator(seed)
        layout = json.loads(self._network.layout() or "{}")
        self._flatten = flattener(layout.get("observation", {"shape": [self._network.width()]}))
        head = self._network.head()
        plain = {"shape": [len(head["low"])], "dtype": "float32"} if head["low"] else {"counts": head["counts"][0]}
        self._unflatten = unflattener(layout.get("action", plain))
        self._action_width = len(head["low"]) + len(head["counts"])

    @property
    def certified(self) -> bool:
        """Whether `train` released it. Otherwise it is an iterate with no promise."""
        return bool(self._network.is_released())

    @property
    def deterministic(self) -> bool:
        """Whether it always takes its likeliest action."""
        return bool(self._network.is_deterministic())

    def __call__(self, observation: Any) -> Any:
        """An action of the environment's own space."""
        return self._draw(self._flatten(observation))[1]

    act = __call__

    def seed(self, seed: int) -> None:
        """Makes the actions from here on repeatable."""
        self._random = generator(seed)

    def flatten(self, observation: Any) -> NDArray[np.float32]:
        """The observation as the network, its ONNX file and its PyTorch module take it."""
        return self._flatten(observation)

    def unflatten(self, action: Any) -> Any:
        """One row of the actions from its ONNX file or its PyTorch module, as the environment takes it."""
        flat = np.ravel(np.asarray(action.cpu().detach() if hasattr(action, "detach") else action))
        if flat.size != self._action_width:
            cause = f"it has {flat.size} numbers, and one action has {self._action_width}"
            raise refuse("action", cause, "give one row")
        return self._unflatten(flat)

    def to_torch(self) -> Any:
        """A `torch.nn.Module` from flattened observations to flat actions, which draws as this policy does."""
        from ._torch_policy import TorchPolicy

        return TorchPolicy(self._network.weights(), self._network.head(), self.deterministic, self.certified)

    def _draw(self, flat: NDArray[np.float32]) -> tuple[list[float], Any]:
        """The draw in the network's own units, and as the environment takes it."""
        drawn, action = self._network.act(flat, self._random.getrandbits(64))
        return drawn, self._unflatten(action)

    def __reduce__(self) -> tuple[Any, ...]:
        return NetworkPolicy, (self._network.to_bytes(),), {"_random": self._random}

    def __repr__(self) -> str:
        traits = ", deterministic" * self.deterministic + ", not certified" * (not self.certified)
        return f"<NetworkPolicy on {self._network.width()} inputs{traits}>"


class TablePolicy(Mapping[Name, Mapping[Name, float | Fraction]]):
    """The probability of each action in each state. Call it with a state to draw an action.

    A name that is a whole number is an `int`, as Gymnasium has it. Any other action keeps the type that it came in.
    """

    # For a policy that was pickled without them.
    _types = NameTypes()

    def __init__(
        self, rows: Iterable[tuple[str, str, float | str]], seed: int | None = None, *, types: NameTypes | None = None
    ) -> None:
        self._types = types or NameTypes()
        self._table: dict[int | str, dict[int | str, float | Fraction]] = {}
        self._random = generator(seed)
        for state, action, chance in rows:
            row = self._table.setdefault(as_name(state), {})
            if as_name(action) in row:
                raise refuse("policy", f"action {action!r} is listed twice in state {state!r}", "keep one of the rows")
            row[as_name(action)] = fraction(chance) if isinstance(chance, str) else chance
        for name, row in self._table.items():
            chances = [float(chance) for chance in row.values()]
            if min(chances) < 0 or not abs(sum(chances) - 1) <= 1e-6:
                raise refuse("policy", f"state {name!r} has the probabilities {row}", "make them add up to 1")

    def __call__(self, state: Any) -> Any:
        """Draws an action."""
        if getattr(state, "ndim", 0) > 0 or isinstance(state, list):
            entries = np.ravel(state).tolist()
            state = entries[0] if len(entries) == 1 else tuple(entries)
        row = next((self._table[name] for name in (as_name(state), str(state), "*") if name in self._table), None)
        if row is None:
            raise refuse("policy", f"there is no action for the state {state!r}", "give a state of its problem")
        action = self._random.choices(list(row), [float(chance) for chance in row.values()])[0]
        return action if isinstance(action, int) else self._types.by_role["action"].get(action, action)

    act = __call__

    def seed(self, seed: int) -> None:
        """Makes the actions from here on repeatable."""
        self._random = generator(seed)

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns `state`, `action` and `probability`, with names in the types that they came in."""
        rows = self._table.items()
        return {
            "state": self._types.column("state", [state for state, row in rows for _ in row]),
            "action": self._types.column("action", [action for _, row in rows for action in row]),
            "probability": [chance for _, row in rows for chance in row.values()],
        }

    def __getitem__(self, state: Name) -> Mapping[Name, float | Fraction]:
        return {self._key("action", action): chance for action, chance in self._table[as_name(state)].items()}

    def _key(self, role: str, name: int | str) -> Name:
        value = self._types.by_role[role].get(str(name))
        return value if isinstance(value, tuple) else name

    def __iter__(self) -> Iterator[Name]:
        return (self._key("state", state) for state in self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"TablePolicy({dict(self)})" if len(self) <= 20 else f"<TablePolicy on {len(self)} states>"


def policy_file(path: Path) -> pathlib.Path:
    """The file itself, or the released policy of a run's folder."""
    path = pathlib.Path(path)
    released = [file for file in (path / "policy.safetensors", path / "policy.csv") if file.is_file()]
    if path.is_dir() and not released:
        help = (
            "give the folder of a run that released one; to go on with this one, call train with resume and more steps"
        )
        raise refuse(str(path), "this folder has no released policy", help)
    return released[0] if released else path


def load_policy(
    path: Path, *, seed: int | None = None, allow_uncertified: bool = False
) -> NetworkPolicy | TablePolicy | PlanPolicy:
    """Loads the policy of a run's folder, a .safetensors file, or a table in any form that `solve` writes.

    It acts as it was certified: it draws its actions, unless it was trained with `deterministic`. A run's latest
    iterate, under whatever name, is refused without `allow_uncertified`.
    """
    file = policy_file(path)
    network = _native.Network.read(file) if file.suffix == ".safetensors" else None
    is_iterate = _native.is_uncertified_table(file) if network is None else not network.is_released()
    if is_iterate and not allow_uncertified:
        help = "load the run's released policy; or pass allow_uncertified=True, and expect it to break its limits"
        raise refuse(str(file), "this is an iterate of training, and is not certified", help)
    if network is not None:
        return NetworkPolicy(network.to_bytes(), seed)
    columns = _native.read_policy_table(file)
    if len(columns) > len(("state", "action", "probability")):
        return PlanPolicy(columns, seed)
    return TablePolicy(zip(*(cells for _, cells in columns), strict=True), seed)
