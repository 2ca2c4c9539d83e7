"""Decides what each label does, given what the model already knows of its message."""

import time
from collections import Counter
from itertools import islice

from nbstore.message import Skipped
from nbstore.models.base import can_judge
from nbstore.models.counts import Positions
from nbstore.models.settings import Settings
from nbstore.preparing import Chunk, Prepared
from nbstore.results import Change, Tally
from nbstore.scoring import classify_loaded
from nbstore.store import history, records
from nbstore.store.history import IMPORT, SUSPECTS
from nbstore.store.records import LABELS, UNDONE, Record
from nbstore.store.store import Store
from nbstore.training.edit import Move, apply

Batch = dict[str, tuple[Prepared, Positions]]
"""By digest."""


class Lesson:
    """Labels on their way into the store, under one history entry. A commit is a transaction."""

    def __init__(self, store: Store, settings: Settings, command: str, source: str) -> None:
        self.store, self.command, self.source = store, command, source
        self.settings = settings
        self.person = None if command == IMPORT else history.user()
        self.pending: Batch = {}
        self.tally = Tally()

    def add(self, chunk: Chunk, seen: dict[str, bool] | None = None) -> None:
        """A message's last label wins, or its first if `seen` keeps those of the whole run.

        A source that has a message in both classes would otherwise move it on every import.
        """
        located = iter(self.store.counts.locate(chunk.tokens))
        for item in chunk.items:
            if isinstance(item, Skipped):
                self.tally.reasons[item.reason] += 1
                continue
            positions, is_spam = next(located), bool(item.is_spam)
            if seen is None or item.digest not in seen:
                self.tally.unchanged += item.digest in self.pending
                self.pending[item.digest] = item, positions
                if seen is not None:
                    seen[item.digest] = is_spam
            elif seen[item.digest] == is_spam:
                self.tally.unchanged += 1
            else:
                self.tally.reasons["met earlier in this run with the other label"] += 1

    def commit(self, most_if_shared: int | None = None) -> bool:
        """Say whether others have written since the last one. If so, some may be left pending."""
        if not self.pending:
            return False
        store, tally = self.store, self.tally
        foreign_changes = store.foreign_changes
        with store.writing():
            store.require(self.settings)
            is_shared = store.foreign_changes > foreign_changes
            batch = dict(islice(self.pending.items(), most_if_shared if is_shared else None))
            messages, positions = map(list, zip(*batch.values(), strict=True))
            change, outcomes = self._entry(), Counter[str]()
            moves = self._moves(batch, change.number, outcomes)
            if self.person:
                store.load(positions)
                before = classify_loaded(store, messages, positions)
                if can_judge(store.model, store.counts.totals):
                    verdicts = dict(zip(batch, before, strict=True))
                    outcomes["mistakes"] = sum(
                        verdicts[new.digest].verdict != new.state for _, new, _ in moves
                    )
            if moves:
                counted = ("learned", "relabelled", "confirmed", "mistakes")
                sums = {name: getattr(change, name) + outcomes[name] for name in counted}
                apply(store, change._replace(**sums), moves)
                tally.change = change.number
        tally.learned += outcomes["learned"]
        tally.relabelled += outcomes["relabelled"]
        tally.protected += outcomes["protected"]
        tally.unchanged += len(messages) - outcomes["learned"] - outcomes["relabelled"]
        if self.person and tally.learned + tally.relabelled + tally.unchanged == 1:
            tally.before, (tally.after,) = before[0], classify_loaded(store, messages, positions)
        self.pending = dict(islice(self.pending.items(), len(batch), None))
        return is_shared

    def _entry(self) -> Change:
        begun = history.get(self.store, self.tally.change) if self.tally.change else None
        if begun and not begun.undone_by:
            return begun
        return history.draft(self.store, self.command, self.source)

    def _moves(self, batch: Batch, change: int, outcomes: Counter[str]) -> list[Move]:
        stored = records.by_digest(self.store, list(batch))
        number, now, person = self.store.ledger.last_message, time.time(), self.person
        moves = []
        for digest, (message, positions) in batch.items():
            state = LABELS[bool(message.is_spam)]
            old = stored.get(digest) or Record(
                number + 1, digest, UNDONE, None, 0.0, 0, 0, None, None
            )
            outcome = self._outcome(old, state, message.excerpt is not None)
            outcomes[outcome] += 1
            if outcome == "learned":
                number = max(number, old.number)
                source = history.storable(message.source)
                new = Record(
                    old.number, digest, state, person, now, change, 0, source, message.excerpt
                )
                moves.append(Move(old, new, positions))
            elif outcome in ("relabelled", "confirmed"):
                new = old._replace(state=state, person=person, labelled_at=now, change=change)
                moves.append(Move(old, new if state == old.state else new._replace(correction=0)))
        return moves

    def _outcome(self, old: Record, state: str, was_read: bool) -> str:
        if old.state == state:
            is_news = self.person and (self.person != old.person or self.command == SUSPECTS)
            return "confirmed" if is_news else "unchanged"
        if not self.person and (old.person or old.state not in (*LABELS, UNDONE)):
            return "protected"
        if old.is_counted:
            return "relabelled"
        # An import passes over what it knows, and that may have been undone since.
        return "learned" if was_read else "unchanged"
