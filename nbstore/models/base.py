"""What a model is."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from nbstore.models.counts import Bags, Counts, Example, Floats

Recall: TypeAlias = Callable[[bool, int, str], list[Example]]
"""Given (is_spam, how many, digest): that many stored messages of the class, in order of digest,
from that digest on and round to the start. Digests are random, so this is a repeatable sample."""


class Model(Protocol):
    minimum: int
    """With fewer messages of either class than this, every verdict is unsure."""
    ham_threshold: float
    spam_threshold: float

    def empty_counts(self, size: int = 0) -> Counts: ...

    def weigh(self, counts: Counts, bags: Bags) -> tuple[Floats, Floats]:
        """Each message's log-odds of spam, and each token's contribution to it."""

    def learn(self, counts: Counts, examples: Sequence[Example], recall: Recall) -> None:
        """Add new messages. Their corrections, and those of recalled ones, may change."""
