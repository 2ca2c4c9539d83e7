"""Runs one function over a stream of items in chunks, in this process or in several."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

from nbstore.errors import NbstoreError, SourceError

if TYPE_CHECKING:
    from concurrent.futures import Future

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_ITEMS = 500
CHUNK_BYTES = 2**22
CHUNKS_BEFORE_WORKERS = 3
CHUNKS_AHEAD = 20

_job: Callable[[Any], Any]


def usable_cores() -> int:
    """Past four, the one process that reads and writes cannot keep up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 4)


def map_chunks(
    job: Callable[[list[Item]], Result],
    items: Iterable[Item],
    size_of: Callable[[Item], int],
    workers: int,
) -> Iterator[Result]:
    """Results come in order. What was read before a source failed is done first."""
    failures: list[SourceError] = []
    chunks = _chunks(items, size_of, failures)
    first = list(islice(chunks, CHUNKS_BEFORE_WORKERS if workers > 1 else 0))
    is_large = len(first) == CHUNKS_BEFORE_WORKERS
    chunks = chain(iter(first), chunks)
    del first
    yield from _in_workers(job, chunks, workers) if is_large else (job(c) for c, _ in chunks)
    if failures:
        raise failures[0]


def _chunks(
    items: Iterable[Item], size_of: Callable[[Item], int], failures: list[SourceError]
) -> Iterator[tuple[list[Item], int]]:
    chunk, size = [], 0
    try:
        for item in items:
            chunk.append(item)
            size += size_of(item)
            if len(chunk) == CHUNK_ITEMS or size > CHUNK_BYTES:
                yield chunk, size
                chunk, size = [], 0
    except SourceError as error:
        failures.append(error)
    if chunk:
        yield chunk, size


@dataclass
class _Task:
    chunk: list[Any]
    size: int
    future: "Future[Any]"


def _in_workers(
    job: Callable[[list[Item]], Result], chunks: Iterator[tuple[list[Item], int]], workers: int
) -> Iterator[Result]:
    """This process is one of the workers: more processes than cores evict each other's caches."""
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing import get_context

    def next_result() -> Any:
        for task in pending:
            if pending[0].future.done():
                break
            if task.future.cancel():  # Nobody has started on it, so do it rather than wait.
                task.future = Future()
                task.future.set_result(job(task.chunk))
        return pending.popleft().future.result()

    # A forked worker has the job and the imports already, and starts in milliseconds.
    pool = ProcessPoolExecutor(workers - 1, get_context("fork"), _start_worker, (job,))
    _widen_pipes(pool)
    # Chunks wait here, since Python 3.11 hangs if a process pool breaks with cancelled work in it.
    senders = ThreadPoolExecutor(2 * (workers - 1))
    pending: deque[_Task] = deque()
    try:
        pool.submit(int)  # Forks them all, before there are threads.
        for chunk, size in chunks:
            future = senders.submit(lambda chunk: pool.submit(_run_job, chunk).result(), chunk)
            pending.append(_Task(chunk, max(size, CHUNK_BYTES), future))
            while sum(task.size for task in pending) > CHUNKS_AHEAD * CHUNK_BYTES:
                yield next_result()
        while pending:
            yield next_result()
    except BrokenExecutor:
        raise NbstoreError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        senders.shutdown(cancel_futures=True)
        pool.shutdown()


def _widen_pipes(pool: Any) -> None:
    """Where the system allows it, so that a worker need not wait for this process to read."""
    import fcntl

    with suppress(AttributeError, OSError):
        for queue in (pool._call_queue, pool._result_queue):
            fcntl.fcntl(queue._reader, fcntl.F_SETPIPE_SZ, 2**20)


def _start_worker(job: Callable[[Any], Any]) -> None:
    from multiprocessing import parent_process

    def leave_with_parent() -> None:
        if parent := parent_process():
            parent.join()
        os._exit(1)

    global _job
    _job = job
    gc.freeze()  # Nothing inherited may be finalised here, least of all a connection.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _run_job(chunk: list[Any]) -> Any:
    return _job(chunk)
