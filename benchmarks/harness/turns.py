"""Runs jobs in processes that all compile at once, and are then timed one at a time on a quiet machine."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

#: Prepares its work when called, and gives an iterator that times it.
Job = Callable[[], Iterator[Any]]


def _serve(job: Job, connection: Connection) -> None:
    timings = job()
    connection.send("ready")
    connection.recv()
    connection.send(list(timings))
    connection.recv()  # exiting is work too


def in_turns(jobs: Sequence[Job], patience: float = 3600) -> Iterator[Any]:
    """All that the jobs yield. One that dies, or is not ready in `patience` seconds, says so and yields nothing."""
    context, workers = multiprocessing.get_context("spawn"), []  # CUDA does not survive a fork either
    for job in jobs:
        ours, theirs = context.Pipe()
        workers.append((context.Process(target=_serve, args=(job, theirs)), ours))
        workers[-1][0].start()
        theirs.close()
    ready, deadline = [], time.monotonic() + patience
    for job, (process, connection) in zip(jobs, workers, strict=True):
        if not connection.poll(max(0, deadline - time.monotonic())):  # XLA may take many minutes over a long program
            print(f"Not compiled after {patience:g} s: {job}", file=sys.stderr)
            process.kill()
        elif _received(connection):
            ready.append(connection)
    for connection in ready:
        connection.send("go")
        yield from _received(connection) or ()
    for process, _ in workers:
        process.kill()


def _received(connection: Connection) -> Any:
    try:
        return connection.recv()
    except EOFError:
        return None
