"""What a worker does, in a process or as a Ray actor: it holds one environment, and plays what it is asked to."""

import contextlib
import pickle
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ._episodes import Played, Track, TrainingTrack, WitnessedTrack
from ._errors import refuse
from ._globals import Restorer, State, Usage
from ._instance import Instance
from ._policy import NetworkPolicy
from ._randomness import Generators
from ._replay import Actions
from ._spaces import Shapes
from ._unlimited import CostNames
from ._vectors import time_limit
from ._withheld import WholeStateNeeded, Withheld

_RECHECKS = 8
_RETRIALS = 200


@dataclass(frozen=True)
class Setup:
    """What every worker gets."""

    pickled: bytes
    costs: CostNames
    state: State


@dataclass(frozen=True)
class Description:
    """What a trial shows of an environment."""

    name: str
    lanes: int
    time_limit: int | None
    shapes: Shapes | None
    is_repeatable: bool
    uncopied: list[str]


@dataclass(frozen=True)
class Failure:
    """An exception on its way back."""

    pickled: bytes | None
    traceback: str


class Player:
    """Answers pickled requests, each of which names one of its other methods."""

    def serve(self, request: bytes) -> bytes:
        try:
            method, arguments = pickle.loads(request)
            reply = pickle.dumps(getattr(self, method)(*arguments))
            if Withheld.was_touched:
                raise WholeStateNeeded
            return reply
        except Exception as error:
            import cloudpickle

            # Native code refuses a `Withheld` by its type, without touching it.
            may_lack_state = hasattr(self, "_restorer") and self._restorer.has_withheld
            pickled = None
            with contextlib.suppress(Exception):
                pickled = cloudpickle.dumps(WholeStateNeeded() if may_lack_state else error)
            return pickle.dumps(Failure(pickled, traceback.format_exc()))

    def start(self, setup: Setup) -> None:
        self._setup, self._restorer, self._generators = setup, Restorer(setup.state), Generators()
        self._renew()
        if not self._catch_up() and self._restorer.uncopied:
            self._require_whole_environment()

    def _catch_up(self) -> bool:
        """Restores the modules that were imported since the last time. Returns whether that changed anything."""
        is_changed = False
        while self._restorer.restore():
            is_changed = True
            self._renew()
        if is_changed and self._restorer.uncopied:
            self._require_whole_environment()
        return is_changed

    def _require_whole_environment(self) -> None:
        """The policy is compared with the caller's, but the environment never runs there."""
        usage = Usage(outside=Instance.act)
        with usage.watching():
            self._renew()
        for value in filter(usage.reaches, self._restorer.uncopied):
            cause = f"it uses {value.label}, which cannot be copied to a worker, so that may run another environment"
            raise refuse(
                self._instance.name, cause, "make it and set it up inside make_env, and keep it in the environment"
            )

    def _renew(self) -> None:
        self.close()
        self._instance = Instance(self._setup.pickled, self._setup.costs, self._restorer, self._generators)

    def describe(self) -> Description:
        """Checks that an episode depends on its seed alone, by repeating a trial in one copy and in another."""
        first, again = self._instance.trial(), self._instance.trial()
        self._renew()
        name, twin = self._instance.name, self._instance.trial()
        # A short trial that draws from fresh entropy can show either pattern by chance.
        if first == twin != again and all(self._two_trials_of_a_copy() == (first, again) for _ in range(_RECHECKS)):
            cause = "the environment or the policy carries state across episodes, so they are not independent"
            help = "draw from self.np_random, remove running normalisers, and give certify a reset for the policy"
            raise refuse(name, cause, help)
        if first == again != twin and all(self._instance.trial() == twin for _ in range(_RETRIALS)):
            cause = "each copy of it is different, so the episodes of one copy are not independent"
            raise refuse(name, cause, "draw what is random in reset, not in the constructor, or give it a seed")
        uncopied = [value.label for value in self._restorer.uncopied]
        instance = self._instance
        is_repeatable = first == again == twin
        return Description(name, instance.lanes, time_limit(instance.env), instance.shapes, is_repeatable, uncopied)

    def _two_trials_of_a_copy(self) -> tuple[str, str]:
        self._renew()
        return self._instance.trial(), self._instance.trial()

    def play(
        self, rounds: Sequence[tuple[int, int]], longest: int, saved: bytes | None, is_witnessed: bool
    ) -> list[Played]:
        """Plays each round from its seed, with the `saved` network or else the user's policy."""
        instance, network, played = self._instance, saved and NetworkPolicy(saved), []
        track = (
            partial(TrainingTrack, network, instance.costs)
            if network
            else partial(WitnessedTrack if is_witnessed else Track, instance.act, instance.costs)
        )
        for seed, count in rounds:
            if network:
                network.seed(seed)
            played += instance.play(track, network or instance.act, seed, count, longest)
        # A module that was first imported in these episodes did not have the caller's values yet.
        return self.play(rounds, longest, saved, is_witnessed) if self._catch_up() else played

    def replay(self, episodes: Sequence[Sequence[bytes]], seed: int, is_thorough: bool) -> Actions:
        return self._instance.replayer.actions(episodes, seed, is_thorough)

    def close(self) -> None:
        if hasattr(self, "_instance"):
            self._instance.close()
            del self._instance
