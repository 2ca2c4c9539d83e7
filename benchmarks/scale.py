"""Time and memory at ten times a corpus: python -m benchmarks.scale SOURCE"""

import json
import os
import random
import string
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil
import typer

from benchmarks.common import NBSTORE, as_mail, heading, load, nbstore, row, scratch, seconds
from nbstore import Message

ENVELOPE = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"


def main(source: Path, times: int = 10) -> None:
    messages = load(source)
    with scratch() as folder:
        copies = [write_copy(messages, number, folder) for number in range(times)]
        models = folder / "small.db", folder / "large.db"
        heading("", "once", f"{times} times")
        imports = [watched(models[0], "import", copies[0]), watched(models[1], "import", *copies)]
        row("import", *imports)
        stats = [json.loads(nbstore(model, "stats", "--json")) for model in models]
        row("messages", *(f"{s['spam_messages'] + s['ham_messages']:,}" for s in stats))
        row("distinct tokens", *(f"{s['tokens']:,}" for s in stats))
        row("file", *(f"{model.stat().st_size / 1e6:.0f} MB" for model in models))
        for command in ("classify", "label spam", "stats", "tokens"):
            durations = [
                [
                    seconds(nbstore, model, *command.split(), stdin=variant(m, 99))
                    for model in models
                ]
                for m in messages[:9]
            ]
            row(command, *(f"{median(column):.2f} s" for column in zip(*durations, strict=True)))
        hundred = write_copy(messages[:100], times, folder)
        row("import 100 more", *(watched(model, "import", hundred) for model in models))
        for command in ("retrain", "check"):
            row(command, *(watched(model, command) for model in models))
        forgotten = variant(messages[0], 0)
        row("forget", *(f"{seconds(nbstore, m, 'forget', stdin=forgotten):.2f} s" for m in models))
        heading("", "100 MB", "1 GB")
        boxes = (write_mbox(messages, size, folder) for size in (10**8, 10**9))
        row("classify an mbox", *(watched(models[0], "classify", box) for box in boxes))


def variant(message: Message, copy: int) -> bytes:
    """Another message, with six words of its own: about as many as real mail brings."""
    draw = random.Random(f"{message.source} {copy}")
    words = ("".join(draw.choices(string.ascii_lowercase, k=8)) for _ in range(6))
    return f"Cc: {' '.join(words)}\n".encode() + as_mail(message)


def write_copy(messages: list[Message], number: int, folder: Path) -> Path:
    os.mkdir(copy := folder / f"copy-{number}")
    with open(copy / "index", "w") as index:
        for name, message in enumerate(messages):
            (copy / str(name)).write_bytes(variant(message, number))
            print("spam" if message.is_spam else "ham", name, file=index)
    return copy


def write_mbox(messages: list[Message], size: int, folder: Path) -> Path:
    with open(path := folder / "mbox", "wb") as file:
        number = 0
        while file.tell() < size:
            copy, index = divmod(number, len(messages))
            file.write(ENVELOPE + variant(messages[index], copy) + b"\n\n")
            number += 1
    return path


def watched(model: Path, *arguments: Any) -> str:
    """Its time, and the peak memory of all its processes, with shared pages counted once."""
    os.sync()
    started, peak = time.perf_counter(), 0
    silent = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    process = psutil.Popen([NBSTORE, "--db", model, *arguments], **silent)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    assert process.wait() == 0
    return f"{time.perf_counter() - started:.1f} s, {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    typer.run(main)
