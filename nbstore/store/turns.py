"""A queue for the writers of a file. SQLite has none: whoever asks at the right moment goes next.

The first in line holds a lock on the file's folder, and the kernel keeps the others in order. It
only sets the order, so a writer that cannot queue still takes SQLite's own lock.
"""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LONGEST_WAIT = 2.0
"""Whoever is first may be stopped, or be waiting for another model in the same folder."""


@contextmanager
def first_in_line(folder: Path, timeout: float) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):
            # Not the file itself: closing any descriptor of that drops SQLite's locks.
            place = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, place)
            try:
                fcntl.flock(place, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                waiting = threading.Thread(target=_wait, args=[os.dup(place)], daemon=True)
                waiting.start()
                waiting.join(min(timeout, LONGEST_WAIT))
        yield


def _wait(place: int) -> None:
    """The lock lasts until both copies of the descriptor are closed."""
    with suppress(OSError):
        fcntl.flock(place, fcntl.LOCK_EX)
    os.close(place)
