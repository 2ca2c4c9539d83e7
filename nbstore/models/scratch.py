"""A model that lives in memory alone, for measuring and rebuilding."""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from operator import attrgetter

from nbstore.models.base import Model
from nbstore.models.counts import Bags, Example, slices

_DIGEST = attrgetter("digest")


class Scratch:
    """Learns examples whose positions are below `size`, as a stored model would."""

    def __init__(self, model: Model, size: int) -> None:
        self.model = model
        self.counts = model.empty_counts(size)
        self.learned: dict[str, Example] = {}
        self._by_class: tuple[list[Example], list[Example]] = [], []

    def learn(self, examples: Sequence[Example]) -> None:
        """One train call: a repeat changes nothing, and the other label moves a message."""
        lesson = []
        for example in {example.digest: example for example in examples}.values():
            if known := self.learned.get(example.digest):
                if known.is_spam == example.is_spam:
                    continue
                self.counts.remove([known])
                self._by_class[known.is_spam].remove(known)
            lesson.append(Example(example.digest, (known or example).positions, example.is_spam))
        if lesson:
            self.model.learn(self.counts, lesson, self._recall)
        for example in sorted(lesson, key=_DIGEST):
            self.learned[example.digest] = example
            insort(self._by_class[example.is_spam], example, key=_DIGEST)

    def scores(self, examples: Sequence[Example]) -> Iterator[float]:
        for some in slices(examples):
            bags = Bags([example.positions for example in some])
            yield from self.model.weigh(self.counts, bags)[0].tolist()

    def _recall(self, is_spam: bool, wanted: int, digest: str) -> list[Example]:
        stored = self._by_class[is_spam]
        start = bisect_left(stored, digest, key=_DIGEST)
        return [stored[(start + i) % len(stored)] for i in range(min(wanted, len(stored)))]
