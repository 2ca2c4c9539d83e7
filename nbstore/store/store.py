"""An open model: its settings, totals and counts as of the current transaction."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import bindparam, select, true, update

from nbstore.errors import ModelError, TokenizerError
from nbstore.models.base import Model
from nbstore.models.counts import Positions, Totals
from nbstore.models.settings import Settings
from nbstore.store import schema, versions
from nbstore.store.backend import Backend, Row
from nbstore.store.cache import CachedCounts
from nbstore.store.session import Session

_STATE = select(schema.settings, schema.totals).select_from(
    schema.settings.join(schema.totals, true())
)
SAVE_SETTINGS, _SAVE_TOTALS = (
    update(table).values({column: bindparam(column.name) for column in table.c})
    for table in (schema.settings, schema.totals)
)


@dataclass
class Ledger:
    last_message: int
    last_change: int
    retrained_at: float | None
    needs_scrub: int
    """Whether text was deleted since the storage was last scrubbed."""


class Store(Session):
    settings: Settings
    model: Model
    ledger: Ledger

    def __init__(self, backend: Backend, cache_size: int = 40_000) -> None:
        super().__init__(backend)
        self.counts = CachedCounts(Totals())
        self.stamp: int | None = None
        """Every change draws a new one, so the cache is good for as long as it stays."""
        self.foreign_changes = 0
        """How often the model turned out to have been changed through another connection."""
        self._cache_size = cache_size

    def on_connect(self) -> None:
        self.stamp = None
        with self.transaction(write=False):
            revision = versions.revision(self)
        if revision is None:
            raise ModelError(
                f"{self.backend.name} is empty, not a model; `nbstore import` or `nbstore label`"
                " makes one there"
            )
        if revision != schema.REVISION:
            with self.transaction(write=True):
                versions.migrate(self)

    def on_rollback(self) -> None:
        self.stamp = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self.transaction(write=False):
            self._refresh()
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Call `save` before the end, if anything changed."""
        with self.transaction(write=True):
            self._refresh()
            yield

    @contextmanager
    def snapshot(self) -> Iterator["Store"]:
        """The present state, to read for as long as it takes while others go on writing."""
        with self.transaction(write=False):
            frozen = self.backend.frozen(self.driver)
        with Store(frozen) as store, store.reading():
            yield store

    def trim_cache(self) -> None:
        """Keep memory bounded. Positions from before this call mean nothing after it."""
        # A remembered message takes the room of about six tokens.
        if len(self.counts.vocabulary) + 6 * len(self.counts.recent) > self._cache_size:
            self.counts = CachedCounts(self.counts.totals)

    def load(self, messages: list[Positions]) -> None:
        self.counts.load(self, messages)

    def save(self) -> None:
        self.counts.save(self)
        totals = self.counts.totals
        tally = totals.count_of_counts
        self.stamp = int.from_bytes(os.urandom(7))
        self.run(
            _SAVE_TOTALS,
            ham=totals.messages[0],
            spam=totals.messages[1],
            streak=totals.streak,
            count_of_counts=None if tally is None else json.dumps(list(tally.items())),
            stamp=self.stamp,
            **vars(self.ledger),
        )

    def set_settings(self, settings: Settings) -> None:
        self.model, self.settings = settings.build(), settings
        self.run(SAVE_SETTINGS, **settings._asdict())

    def require(self, settings: Settings) -> None:
        """Fail unless tokens that were made under `settings` still fit."""
        if (settings.model, settings.tokenizer) != (self.settings.model, self.settings.tokenizer):
            raise TokenizerError(f"{self.backend.name} was replaced meanwhile; try again")

    def _refresh(self) -> None:
        rows = self.run(_STATE).fetchall()
        try:
            (row,) = rows
            if row[-1] != self.stamp:
                self._adopt(row)
        except (ValueError, TypeError):
            raise ModelError(f"{self.backend.name} is damaged; restore it from a backup") from None

    def _adopt(self, row: Row) -> None:
        self.settings = Settings(*row[: len(Settings._fields)])
        self.model = self.settings.build()
        ham, spam, streak, tally, *ledger, stamp = row[len(Settings._fields) :]
        totals = self.model.empty_counts().totals
        totals.messages, totals.streak = [int(ham), int(spam)], streak
        if totals.count_of_counts is not None and tally:
            totals.count_of_counts = Counter(
                {(c, n): tokens for (c, n), tokens in json.loads(tally)}
            )
        self.counts.invalidate(totals)
        self.foreign_changes += 1
        self.ledger, self.stamp = Ledger(*ledger), stamp
