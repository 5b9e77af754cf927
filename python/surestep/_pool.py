"""A pool of workers that loses no work: one that dies is replaced, and what it was doing is done again."""

import contextlib
import pickle
import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from dataclasses import dataclass, field
from typing import Any, Protocol

from ._player import Failure, Setup

_MOST_DEATHS = 3
_SECONDS_TO_JOIN = 10.0
_POLL_SECONDS = 0.2


class WorkerError(RuntimeError):
    """A worker kept dying, or raised an exception. As the cause of that exception, it holds the worker's traceback."""


class WorkerDied(Exception):
    """A worker is gone."""


class Worker(Protocol):
    def call(self, request: bytes) -> bytes: ...
    def close(self, is_idle: bool) -> None: ...


@dataclass
class _Job:
    request: bytes
    outcome: Future[Any] = field(default_factory=Future)
    deaths: int = 0


def _answer(reply: bytes) -> Any:
    """The value of a reply, or its exception raised again."""
    value = pickle.loads(reply)
    if not isinstance(value, Failure):
        return value
    remote, error = WorkerError(f"in a worker:\n{value.traceback.rstrip()}"), None
    with contextlib.suppress(Exception):
        error = pickle.loads(value.pickled or b"")
    if isinstance(error, Exception):
        raise error from remote
    raise remote


class Pool:
    """A thread for each worker takes jobs from one queue, so a worker that is slow to start holds nothing up."""

    def __init__(self, launch: Callable[[], Worker], setup: Setup, size: int) -> None:
        self._launch, self._start = launch, pickle.dumps(("start", (setup,)))
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._stopped: Future[None] = Future()
        self._lock = threading.Lock()
        self._is_idle: dict[Worker, bool] = {}
        self._threads = [threading.Thread(target=self._keep_one_worker, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def map(self, method: str, calls: Iterable[tuple[Any, ...]]) -> list[Any]:
        """The result of each call, in the order of the calls and not of their finishing."""
        jobs = [_Job(pickle.dumps((method, arguments))) for arguments in calls]
        for job in jobs:
            self._jobs.put(job)
        for job in jobs:
            while not job.outcome.done():
                wait([job.outcome, self._stopped], _POLL_SECONDS, FIRST_COMPLETED)
                if self._stopped.done():
                    self._stopped.result()
        return [job.outcome.result() for job in jobs]

    def close(self) -> None:
        """Leaves no worker behind."""
        self._stop(WorkerError("the workers were stopped"))
        with self._lock:
            workers, self._is_idle = self._is_idle, {}
        for worker, is_idle in workers.items():
            worker.close(is_idle)
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join(_SECONDS_TO_JOIN)

    def _stop(self, error: BaseException) -> None:
        with contextlib.suppress(InvalidStateError):
            self._stopped.set_exception(error)

    def _keep_one_worker(self) -> None:
        start = _Job(self._start)
        try:
            while True:
                with self._lock:
                    if self._stopped.done():
                        return
                    worker = self._launch()
                    self._is_idle[worker] = False
                if self._work(worker, start):
                    return
                with self._lock:
                    self._is_idle.pop(worker, None)
                worker.close(is_idle=False)
        except BaseException as error:
            self._stop(error)

    def _work(self, worker: Worker, start: _Job) -> bool:
        """Serves until the pool closes. Returns False if the worker died first."""
        job: _Job | None = start
        while job and not self._stopped.done():
            try:
                value = _answer(self._call(worker, job.request))
            except WorkerDied as error:
                job.deaths += 1
                if job.deaths >= _MOST_DEATHS:
                    what = "while starting" if job is start else "on the same episodes, which cannot be left out"
                    raise WorkerError(f"a worker died {job.deaths} times {what}; the last time, {error}") from None
                if job is not start:
                    self._jobs.put(job)
                return False
            if job is start:
                start.deaths = 0
            else:
                job.outcome.set_result(value)
            job = self._jobs.get()
        return True

    def _call(self, worker: Worker, request: bytes) -> bytes:
        self._mark(worker, is_idle=False)
        reply = worker.call(request)
        self._mark(worker, is_idle=True)
        return reply

    def _mark(self, worker: Worker, is_idle: bool) -> None:
        with self._lock:
            if worker in self._is_idle:
                self._is_idle[worker] = is_idle
