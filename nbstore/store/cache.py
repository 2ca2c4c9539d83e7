"""The token counts that are in use, kept in memory from one transaction to the next."""

from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, select

from nbstore.errors import DamagedCountsError
from nbstore.models.counts import WEIGHT, Counts, Positions, Totals
from nbstore.models.vocabulary import TokenLists, Vocabulary
from nbstore.store import schema
from nbstore.store.backend import Among
from nbstore.store.session import Session

_NAMED = Among(schema.tokens.c.token)
FETCH = select(schema.tokens).where(_NAMED)
_DELETE = delete(schema.tokens).where(_NAMED)
_TOKEN = itemgetter(0)


class CachedCounts(Counts):
    """`locate` needs no transaction, so that a long job can do it before it takes the lock."""

    def __init__(self, totals: Totals) -> None:
        super().__init__(totals)
        self.vocabulary = Vocabulary()
        self.recent: dict[int, Positions] = {}
        """By the hash of its excerpt, each message just learned: rehearsal will ask for them."""
        self._by_number: dict[bytes, Positions] = {}
        """For each origin of token lists, one more than each number's position, or 0."""
        self._loaded = np.zeros(0, bool)
        self._holds_everything = False

    def locate(self, lists: TokenLists) -> list[Positions]:
        positions = self._positions_of(lists)
        if (size := len(self.vocabulary)) > len(self.changed):
            self.table, self.changed, self._loaded = (
                _widened(array, size * 3 // 2 + 1000)
                for array in (self.table, self.changed, self._loaded)
            )
        return lists.per_message(positions[lists.indexes])

    def _positions_of(self, lists: TokenLists) -> Positions:
        """Looking a token up by its spelling is slow, so that is done once for each origin."""
        known, numbers = self._by_number.get(lists.origin, np.zeros(0, np.int32)), lists.numbers
        if (highest := numbers.max(initial=0)) >= len(known):
            known = self._by_number[lists.origin] = _widened(known, 2 * highest + 1000)
        if new := (known[numbers] == 0).nonzero()[0].tolist():
            known[numbers[new]] = self.vocabulary.locate([lists.tokens[at] for at in new]) + 1
        return known[numbers] - 1

    def invalidate(self, totals: Totals) -> None:
        self.totals = totals
        self.table[:] = self.changed[:] = self._loaded[:] = 0
        self._holds_everything = not any(totals.messages)

    def load(self, session: Session, messages: list[Positions]) -> None:
        if self._holds_everything or not messages:
            return
        wanted = np.concatenate(messages)
        wanted = wanted[~self._loaded[wanted]]
        if not len(wanted):
            return
        if len(messages) > 1:
            wanted = np.unique(wanted)
        if rows := session.among(FETCH, self.vocabulary.spell(wanted)):
            tokens, *columns = zip(*rows, strict=True)
            try:
                self.table[:, self.vocabulary.locate(tokens)] = columns
            except (ValueError, TypeError, OverflowError):
                raise DamagedCountsError(session.backend.name) from None
        self._loaded[wanted] = True

    def save(self, session: Session) -> None:
        changed = self.changed.nonzero()[0]
        self.changed[changed] = False
        columns = self.table[:, changed]
        if columns[:WEIGHT].min(initial=0) < 0 or min(self.totals.messages) < 0:
            raise DamagedCountsError(session.backend.name)
        in_use = columns.any(axis=0)
        if not in_use.all():
            session.among(_DELETE, self.vocabulary.spell(changed[~in_use]))
            changed, columns = changed[in_use], columns[:, in_use]
        rows = list(zip(self.vocabulary.spell(changed), *columns.tolist(), strict=True))
        rows.sort(key=_TOKEN)  # In order, each page of the table is visited once.
        session.upsert(schema.tokens, rows)


def _widened(array: NDArray[Any], size: int) -> NDArray[Any]:
    wider = np.zeros((*array.shape[:-1], size), array.dtype)
    wider[..., : array.shape[-1]] = array
    return wider
