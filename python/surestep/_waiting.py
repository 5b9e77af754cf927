"""Waiting for a long call: progress on a terminal or in a notebook, and Ctrl-C."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_REDRAW_SECONDS = 0.2
_QUIET_SECONDS = 1.0
_BAR_WIDTH = 30


def waited_for(
    label: str,
    work: Callable[[], T],
    progress: Callable[[], tuple[int, int]],
    stop: Callable[[], None],
    patience: float,
) -> T:
    """Runs `work` on a thread. On Ctrl-C, calls `stop`, gives it `patience` seconds to wind up, and raises."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    with progress_shown(label, progress):
        try:
            threading.Thread(target=run, name=f"surestep {label}", daemon=True).start()
            while not wait([outcome], _REDRAW_SECONDS).done:
                pass
        except BaseException:
            stop()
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
