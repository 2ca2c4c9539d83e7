"""A progress bar on a terminal, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeVar

T = TypeVar("T")

_DELAY, _INTERVAL = 0.4, 0.1


class Bar:
    def __init__(self, description: str, shown: bool = True) -> None:
        self.description = description
        self._shown = shown and bool(sys.stderr) and sys.stderr.isatty()
        self._due = time.monotonic() + _DELAY
        self._display: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._display:
            self._display.stop()

    def __call__(self, done: int, total: int | None = None) -> None:
        if not self._shown or time.monotonic() < self._due:
            return
        self._display = self._display or _started_display()
        amount = f"{done:,} of {total:,}" if total else f"{done:,}"
        task = self._display.tasks[0]
        task.total, task.completed, task.description = total, done, self.description
        self._display.update(task.id, amount=amount, refresh=True)
        self._due = time.monotonic() + _INTERVAL

    def track(self, items: Iterable[T]) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            self(done)
            yield item


def _started_display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[amount]}"),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,  # A thread would not mix with forked workers.
        transient=True,
        redirect_stdout=False,
    )
    display.add_task("", amount="")
    display.start()
    return display
