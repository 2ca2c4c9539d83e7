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
        self._loaded = np.zeros(0, bool)
        self._holds_everything = False

    def locate(self, lists: TokenLists) -> list[Positions]:
        positions = self.vocabulary.locate(lists.tokens)
        if (size := len(self.vocabulary)) > len(self.changed):
            self.table, self.changed, self._loaded = (
                _widened(array, size * 3 // 2 + 1000)
                for array in (self.table, self.changed, self._loaded)
            )
        return lists.per_message(positions[lists.indexes])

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
