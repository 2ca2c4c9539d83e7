import os
import signal
import time

import pytest

from nbstore import NbstoreError
from nbstore.workers import CHUNK_ITEMS, map_chunks


def test_results_come_in_order_and_only_a_large_job_forks():
    def job(chunk):
        time.sleep(0.02)
        return chunk[0], os.getpid()

    for chunks, processes in ((2, 1), (30, 2)):
        numbers = range(chunks * CHUNK_ITEMS)
        firsts, pids = zip(*map_chunks(job, numbers, lambda _: 1, 2), strict=True)
        assert (list(firsts), len(set(pids))) == (list(numbers[::CHUNK_ITEMS]), processes)


def test_a_killed_worker_is_a_clear_error():
    parent = os.getpid()

    def job(chunk):
        time.sleep(0.02 if os.getpid() == parent else 0.2)
        if os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(NbstoreError, match="was killed"):
        list(map_chunks(job, range(30 * CHUNK_ITEMS), lambda _: 1, 2))
