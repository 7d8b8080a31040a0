"""The long-lived process. It runs no code of a tree: each job that connects gets a fork, which ends with the job."""

import contextlib
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
from typing import Callable

from brine import HAS_LIBRARY


def open_library() -> None:
    """Puts Salt's package in the place of Brine's helpers, which lie beside this file."""
    from brine import engine

    del sys.path[0]
    try:
        engine.fence_off()
    except ImportError as error:
        sys.exit(f"it cannot import Salt: {error}")
    from brine import conventions

    # Here, so that no job pays for the import.
    conventions.default_options()
    print("\nlibrary", sys.modules["salt"].__file__)


def run_job(connection: socket.socket, answer: Callable[[socket.socket], None]) -> None:
    try:
        # A group of its own, so that killing the job also ends the programs that it started.
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nothing, stream)
        answer(connection)
    finally:
        os._exit(0)


def serve(listener: socket.socket, answer: Callable[[socket.socket], None]) -> None:
    """Ends when Brine closes our input, as it does however it ends itself."""
    jobs = set()

    def reap(*_: object) -> None:
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitpid(-1, os.WNOHANG)[0]:
                jobs.discard(ended)

    signal.signal(signal.SIGCHLD, reap)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as connection:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            pid = os.fork()
            jobs.add(pid)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            if pid == 0:
                listener.close()
                run_job(connection, answer)
    # A job that is waiting would notice by itself. One that hangs would not.
    for pid in list(jobs):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def main() -> None:
    if HAS_LIBRARY:
        open_library()
    # Only now is it settled what `salt` is.
    from brine import job

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    folder = tempfile.mkdtemp(prefix="brine-python-")
    try:
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(os.path.join(folder, "socket"))
        listener.listen(socket.SOMAXCONN)
        print("\nlistening", listener.getsockname(), flush=True)
        serve(listener, job.serve)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


main()
