"""Workers as child processes. They talk over their standard streams, and never import the caller's script."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import IO

from ._pool import WorkerDied

_SECONDS_TO_CLOSE = 2.0


def _send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8, "little") + message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    header = stream.read(8)
    message = stream.read(length := int.from_bytes(header, "little"))
    if len(header) < 8 or len(message) < length:
        raise EOFError
    return message


class Process:
    """One worker process."""

    def __init__(self) -> None:
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        # In a session of its own, Ctrl-C reaches only the caller, and the environment's children can be stopped too.
        self._process = subprocess.Popen(
            [sys.executable, "-c", f"import {__name__} as worker; worker.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": path},
            start_new_session=True,
        )

    def call(self, request: bytes) -> bytes:
        process = self._process
        assert process.stdin and process.stdout
        try:
            _send(process.stdin, request)
            return _receive(process.stdout)
        except (EOFError, OSError, ValueError) as error:
            self.close(is_idle=True)
            raise WorkerDied(f"its exit status was {process.returncode}") from error

    def close(self, is_idle: bool) -> None:
        process = self._process
        assert process.stdin and process.stdout
        if process.stdout.closed:
            return
        if is_idle:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                process.stdin.close()
                process.wait(_SECONDS_TO_CLOSE)
        with contextlib.suppress(OSError):
            process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for stream in (process.stdin, process.stdout):
            with contextlib.suppress(OSError):
                stream.close()


def serve() -> None:
    """The worker's side. It ends when the caller closes the pipe, or dies."""
    from ._player import Player

    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    # What the environment prints goes to standard error, and a child that it forks must not keep the pipe open.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, replies.fileno()))
    with contextlib.closing(Player()) as player, contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            _send(replies, player.serve(_receive(requests)))
