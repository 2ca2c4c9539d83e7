"""Bernoulli Naive Bayes with equal priors, exactly."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbstore.models.base import Recall
from nbstore.models.counts import HAM, SPAM, WEIGHT, Bags, Counts, Example, Floats, Totals


@dataclass
class Textbook:
    k: float
    minimum: int = 1
    ham_threshold: float = 0.0
    spam_threshold: float = 0.0

    def empty_counts(self, size: int = 0) -> Counts:
        return Counts(Totals(count_of_counts=Counter()), size)

    def weigh(self, counts: Counts, bags: Bags) -> tuple[Floats, Floats]:
        # Start as if every token were absent; a present one swaps 1 - p for p.
        seen = counts.table[:WEIGHT, bags.positions]
        unseen = np.array(counts.totals.messages)[:, None] - seen
        log_odds = np.log(seen + self.k) - np.log(unseen + self.k)
        contributions = (log_odds[SPAM] - log_odds[HAM]) * seen.any(axis=0)
        return bags.sum(contributions) + self._all_absent(counts.totals), contributions

    def learn(self, counts: Counts, examples: Sequence[Example], recall: Recall) -> None:
        counts.add(examples)

    def _all_absent(self, totals: Totals) -> float:
        assert totals.count_of_counts is not None
        return math.fsum(
            (tokens if label == SPAM else -tokens)
            * math.log(
                (totals.messages[label] - count + self.k) / (totals.messages[label] + 2 * self.k)
            )
            for (label, count), tokens in totals.count_of_counts.items()
        )
