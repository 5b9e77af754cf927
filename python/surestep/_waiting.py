"""Waiting for a long call: progress on a terminal or in a notebook, and Ctrl-C."""

import contextlib
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

_REDRAW_SECONDS = 0.2
_QUIET_SECONDS = 1.0
_BAR_WIDTH = 30


class Errands:
    """Calls that the work makes on the thread that waits for it, where plots and signals work."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Callable[[], Any], Future[None]] | None] = queue.SimpleQueue()
        self._is_closed = False

    def send(self, errand: Callable[[], Any]) -> None:
        """Returns once the errand is done, or nobody is left to do it."""
        done: Future[None] = Future()
        self._waiting.put((errand, done))
        while not self._is_closed and not wait([done], _REDRAW_SECONDS).done:
            pass

    def wake(self) -> None:
        self._waiting.put(None)

    def serve(self) -> None:
        """Does the next errand, if one comes soon."""
        try:
            waiting = self._waiting.get(timeout=_REDRAW_SECONDS)
        except queue.Empty:
            return
        if waiting:
            errand, done = waiting
            errand()
            done.set_result(None)

    def close(self) -> None:
        self._is_closed = True


def waited_for(
    label: str,
    work: Callable[[], T],
    progress: Callable[[], tuple[int, int]],
    stop: Callable[[], None],
    patience: float,
    errands: Errands | None = None,
) -> T:
    """Runs `work` on a thread, and does its `errands`.

    On Ctrl-C or an errand's exception, calls `stop`, gives the work `patience` seconds to wind up, and raises.
    """
    outcome: Future[T] = Future()
    served = errands or Errands()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        served.wake()

    with progress_shown(label, progress):
        try:
            threading.Thread(target=run, name=f"surestep {label}", daemon=True).start()
            while not outcome.done():
                served.serve()
        except BaseException:
            stop()
            served.close()
            wait([outcome], patience)
            raise
    return outcome.result()


@contextlib.contextmanager
def progress_shown(label: str, progress: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """Draws from a thread of its own, so that the work can stay on the caller's."""
    if sys.stderr is None or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield
        return
    began, finished = time.monotonic(), threading.Event()

    def draw() -> None:
        line = ""
        while not finished.wait(_REDRAW_SECONDS):
            if (seconds := time.monotonic() - began) > _QUIET_SECONDS:
                line = _line(label, *progress(), seconds).ljust(len(line))
                print("\r" + line, end="", file=sys.stderr, flush=True)
        if line:
            print("\r" + " " * len(line) + "\r", end="", file=sys.stderr, flush=True)

    drawer = threading.Thread(target=draw, daemon=True)
    drawer.start()
    try:
        yield
    finally:
        finished.set()
        drawer.join()


def _line(label: str, done: int, total: int, seconds: float) -> str:
    if not 0 < done <= total:
        return f"{label} {seconds:.0f} s"
    bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "-")
    return f"{label} {bar} {done / total:.0%} {seconds:.0f} s, {seconds * (total - done) / done:.0f} s left"
