"""Taking things back: forgetting messages and undoing changes."""

from collections.abc import Iterable
from itertools import islice

from nbstore.errors import NotFoundError
from nbstore.message import Skipped
from nbstore.models.counts import Positions
from nbstore.preparing import Prepared
from nbstore.results import Change, Tally
from nbstore.store import history, records
from nbstore.store.history import Step
from nbstore.store.records import FORGOTTEN, LABELS, Record
from nbstore.store.store import Store
from nbstore.training.edit import Move, apply, located

BATCH = 1_000


def forget(store: Store, items: Iterable[Prepared | Skipped], source: str) -> Tally:
    tally, digests = Tally(), []
    # All is read first, so that a source that fails halfway has erased nothing.
    for item in items:
        if isinstance(item, Skipped):
            tally.reasons[item.reason] += 1
        else:
            digests.append(item.digest)
    remaining = iter(dict.fromkeys(digests))
    while batch := list(islice(remaining, BATCH)):
        with store.reading():
            stored = [r for r in records.by_digest(store, batch).values() if r.is_counted]
        positions = _positions(store, stored)
        with store.writing():
            change = _entry(store, tally, "forget", source)
            moves = [
                Move(
                    old,
                    old.erased(FORGOTTEN)._replace(change=change.number),
                    positions.get(old.excerpt),
                )
                for old in records.by_digest(store, batch).values()
                if old.is_counted
            ]
            if moves:
                tally.removed, tally.change = tally.removed + len(moves), change.number
                for move in moves:
                    history.erase_name(store, move.old)
                apply(store, change._replace(removed=tally.removed), moves)
    tally.unchanged = len(digests) - tally.removed
    _scrub(store)
    return tally


def _scrub(store: Store) -> None:
    with store.reading():
        needs_scrub, stamp = store.ledger.needs_scrub, store.stamp
    if needs_scrub:
        with store.connected():
            store.backend.scrub(store.driver)
        with store.writing():
            if store.stamp == stamp:
                store.ledger.needs_scrub = 0
                store.save()


def undo(store: Store, number: int | None) -> tuple[Change, Tally]:
    with store.reading():
        target = _undoable(store, number)
    tally, after, is_done = Tally(), 0, False
    while not is_done:
        with store.reading():
            steps = history.steps(store, target.number, after, BATCH)
        positions = _positions(store, [r for _, r in steps if r.change == target.number])
        with store.writing():
            steps = history.steps(store, target.number, after, BATCH)
            moves = [
                Move(record, _restored(store, step, record), positions.get(record.excerpt))
                for step, record in steps
                if record.change == target.number
            ]
            tally.removed += sum(not move.new.is_counted for move in moves)
            tally.relabelled += sum(m.new.is_counted and m.new.state != m.old.state for m in moves)
            tally.protected += sum(r.is_counted and r.change != target.number for _, r in steps)
            change = _entry(store, tally, "undo", f"change {target.number}")
            tally.change = change.number
            if is_done := len(steps) < BATCH:
                history.save(
                    store, _undoable(store, target.number)._replace(undone_by=change.number)
                )
            change = change._replace(removed=tally.removed, relabelled=tally.relabelled)
            apply(store, change, moves, is_undo=True)
        after = steps[-1][0].message if steps else after
    tally.unchanged = tally.protected
    return target, tally


def _undoable(store: Store, number: int | None) -> Change:
    if number is None:
        # Other people's changes are undone only by number, and never by accident.
        own = (
            change
            for change in history.newest_first(store)
            if change.user == history.user()
            and change.command in (*history.LEARNING, "forget")
            and not change.undone_by
        )
        if not (change := next(own, None)):
            raise NotFoundError("you have made no change that can be undone; see `nbstore history`")
    elif not (change := history.get(store, number)):
        raise NotFoundError(f"there is no change {number}; see `nbstore history`")
    if change.undone_by:
        raise NotFoundError(f"change {change.number} was undone already")
    if change.command not in history.LEARNING:
        raise NotFoundError(
            f"change {change.number} ({change.command}) cannot be undone;"
            " `nbstore undo N` takes back a label or an import"
        )
    return change


def _restored(store: Store, step: Step, record: Record) -> Record:
    # What it was before may itself have been undone since.
    while step.old_state in LABELS and (earlier := history.get(store, step.old_change)):
        if not earlier.undone_by:
            break
        step = history.step(store, step.old_change, step.message)
    old = Record(record.number, record.digest, *step[3:], record.source, record.excerpt)
    return old if old.is_counted else old.erased(old.state)


def _entry(store: Store, tally: Tally, command: str, source: str) -> Change:
    return history.get(store, tally.change or 0) or history.draft(store, command, source)


def _positions(store: Store, stored: list[Record]) -> dict[bytes | None, Positions]:
    """Found before the lock is taken, which also gives other writers their turn."""
    store.trim_cache()
    return dict(zip([record.excerpt for record in stored], located(store, stored), strict=True))
