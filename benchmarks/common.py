"""Corpora, processes and clocks for the benchmarks."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nbstore import Message
from nbstore.sources import read

NBSTORE = str(Path(sys.executable).with_name("nbstore"))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def load(source: str | Path) -> list[Message]:
    return [item for item in read(source, labelled=True) if isinstance(item, Message)]


def as_files(messages: list[Message], folder: Path) -> list[Message]:
    """Each with a file as its source, since bogofilter reads nothing else."""
    for number, message in enumerate(messages):
        if not Path(message.source).is_file():
            message.source = str(folder / f"{number}.eml")
            Path(message.source).write_bytes(as_mail(message))
    return messages


def as_mail(message: Message) -> bytes:
    if isinstance(message.content, bytes):
        return message.content
    return f"Content-Type: text/plain; charset=utf-8\n\n{message.content}\n".encode()


def run(*command: Any, stdin: bytes = b"", statuses: tuple[int, ...] = (0,)) -> bytes:
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True)
    if done.returncode not in statuses:
        raise RuntimeError(f"{command[:5]} ended with {done.returncode}: {done.stderr[-500:]!r}")
    return done.stdout


def nbstore(model: str | Path, *arguments: Any, stdin: bytes = b"") -> bytes:
    return run(NBSTORE, "--db", model, *arguments, stdin=stdin)


def seconds(action: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


@contextmanager
def serving(model: str | Path, folder: Path) -> Iterator[tuple[Path, int]]:
    """The socket and the process id of a server."""
    socket = folder / "socket"
    command = [NBSTORE, "--db", str(model), "serve", "--socket", str(socket), "--allow-tell"]
    with open(folder / "log", "wb") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            while b"listening" not in (said := (folder / "log").read_bytes()):
                assert server.poll() is None, said
                time.sleep(0.05)
            yield socket, server.pid
        finally:
            server.terminate()


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
