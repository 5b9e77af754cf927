"""Waiting for a long call: progress on a terminal or in a notebook, and Ctrl-C."""

import sys
import threading
import time
from collections.abc import Callable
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

    is_seen = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    began, line = time.monotonic(), ""
    try:
        threading.Thread(target=run, name=f"surestep {label}", daemon=True).start()
        while not wait([outcome], _REDRAW_SECONDS).done:
            seconds = time.monotonic() - began
            if is_seen and seconds > _QUIET_SECONDS:
                line = _line(label, *progress(), seconds).ljust(len(line))
                print("\r" + line, end="", file=sys.stderr, flush=True)
    except BaseException:
        stop()
        wait([outcome], patience)
        raise
    finally:
        if line:
            print("\r" + " " * len(line) + "\r", end="", file=sys.stderr, flush=True)
    return outcome.result()


def _line(label: str, done: int, total: int, seconds: float) -> str:
    if not 0 < done <= total:
        return f"{label} {seconds:.0f} s"
    bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "-")
    return f"{label} {bar} {done / total:.0%} {seconds:.0f} s, {seconds * (total - done) / done:.0f} s left"
