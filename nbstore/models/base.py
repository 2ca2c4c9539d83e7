"""What a model is."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from nbstore.models.counts import Bags, Counts, Example, Floats, Totals
from nbstore.results import Verdict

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


def can_judge(model: Model, totals: Totals, tokens: int = 1) -> bool:
    """Doubt is never spam: too little training, or nothing to read, gives unsure."""
    return tokens > 0 and min(totals.messages) >= model.minimum


def verdict(model: Model, score: float, judged: bool) -> Verdict:
    if not judged:
        return "unsure"
    if score > model.spam_threshold:
        return "spam"
    return "ham" if score <= model.ham_threshold else "unsure"


def probability(score: float) -> float:
    return math.exp(min(score, 0)) / (1 + math.exp(-abs(score)))
