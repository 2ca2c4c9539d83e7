"""Token counts in memory: all of a scratch model's, or those of a stored one that are in use."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Positions: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float64]

HAM, SPAM, WEIGHT = 0, 1, 2


@dataclass(slots=True, eq=False)
class Example:
    """A labelled message as a model sees it."""

    digest: str
    positions: Positions
    is_spam: bool
    correction: int = 0
    """What it has added to the weight of each of its tokens. Whole, so it comes off exactly."""


@dataclass(slots=True)
class Totals:
    messages: list[int] = field(default_factory=lambda: [0, 0])
    """Indexed by HAM and SPAM."""
    streak: int = 0
    """The length of the latest run of one label: positive for spam, negative for ham."""
    count_of_counts: Counter[tuple[int, int]] | None = None
    """How many tokens have each (class, count), for a model that asks for it."""


class Bags:
    """The tokens of several messages end to end, so that one array operation serves them all."""

    def __init__(self, messages: Sequence[Positions]) -> None:
        self.sizes = np.array([len(positions) for positions in messages])
        self.positions = np.concatenate(messages, dtype=np.intp)
        self.owners = np.arange(len(messages)).repeat(self.sizes)

    def sum(self, per_token: Floats) -> Floats:
        return np.bincount(self.owners, per_token, len(self.sizes)).astype(float, copy=False)

    def split(self, per_token: Floats) -> list[Floats]:
        return np.split(per_token, self.sizes.cumsum()[:-1])


def slices(messages: Sequence[T]) -> Iterator[Sequence[T]]:
    """Few enough at a time that their arrays stay in the processor's cache."""
    return (messages[start : start + 128] for start in range(0, len(messages), 128))


class Counts:
    """`table` has the rows HAM, SPAM and WEIGHT, and a column at each token's position."""

    def __init__(self, totals: Totals, size: int = 0) -> None:
        self.totals = totals
        self.table = np.zeros((3, size), np.int32)
        self.changed = np.zeros(size, bool)

    def add(self, examples: Sequence[Example]) -> None:
        self._shift(examples, 1)

    def remove(self, examples: Sequence[Example]) -> None:
        self._shift(examples, -1)

    def set_correction(self, example: Example, correction: int) -> None:
        self.table[WEIGHT][example.positions] += correction - example.correction
        self.changed[example.positions] = True
        example.correction = correction

    def _shift(self, examples: Sequence[Example], step: int) -> None:
        for some in slices(examples):
            for label in {example.is_spam for example in some}:
                alike = [example.positions for example in some if example.is_spam == label]
                positions = np.concatenate(alike, dtype=np.intp)
                self._tally(positions, -1)
                np.add.at(self.table[int(label)], positions, np.int32(step))
                self._tally(positions, 1)
                self.changed[positions] = True
                self.totals.messages[label] += step * len(alike)
            for example in some:
                if example.correction:
                    self.table[WEIGHT][example.positions] += step * example.correction

    def _tally(self, positions: NDArray[np.intp], step: int) -> None:
        if (tally := self.totals.count_of_counts) is None:
            return
        columns = self.table[:WEIGHT, np.unique(positions)]
        for label, counts in enumerate(columns[:, columns.any(axis=0)].tolist()):
            for value, tokens in Counter(counts).items():
                tally[label, value] += step * tokens
                if not tally[label, value]:
                    del tally[label, value]
