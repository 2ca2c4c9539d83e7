"""The one way to change message records, which keeps counts, totals and history in step."""

from collections.abc import Sequence
from typing import NamedTuple

from nbstore.models.counts import Example, Positions
from nbstore.preparing import tokens_of
from nbstore.results import Change
from nbstore.store import history, records
from nbstore.store.records import Record
from nbstore.store.store import Store


class Move(NamedTuple):
    old: Record
    new: Record
    positions: Positions | None = None
    """Of its tokens, if they are at hand. Otherwise they come from the stored excerpt."""


def example_of(record: Record, positions: Positions) -> Example:
    return Example(record.digest, positions, record.is_spam, record.correction)


def located(store: Store, stored: Sequence[Record]) -> list[Positions]:
    found = [store.counts.recent.get(hash(record.excerpt)) for record in stored]
    unread = [r.excerpt for r, positions in zip(stored, found, strict=True) if positions is None]
    read = iter(store.counts.locate(tokens_of(unread, store.settings)) if unread else ())
    return [next(read) if positions is None else positions for positions in found]


def apply(store: Store, change: Change, moves: Sequence[Move], *, is_undo: bool = False) -> None:
    """In a write transaction. An undo puts records back as they were, with no learning."""
    recounted = [
        m for m in moves if (m.old.state, m.old.correction) != (m.new.state, m.new.correction)
    ]
    found = iter(located(store, [move.old for move in recounted if move.positions is None]))
    positions = [next(found) if move.positions is None else move.positions for move in recounted]
    store.load(positions)
    leaving, arriving = [], {}
    for (old, new, _), tokens in zip(recounted, positions, strict=True):
        if old.is_counted:
            leaving.append(example_of(old, tokens))
        if new.is_counted:
            arriving[new.number] = example_of(new, tokens)
            store.counts.recent[hash(new.excerpt)] = tokens
    store.counts.remove(leaving)
    changed = {move.new.number: move.new for move in moves}
    if is_undo:
        store.counts.add(list(arriving.values()))
    elif arriving:
        _learn(store, arriving, changed)
    records.save(store, list(changed.values()))
    steps = [] if is_undo else [history.step_between(old, new) for old, new, _ in moves]
    history.save(store, change, steps)
    store.ledger.last_message = max([store.ledger.last_message, *changed])
    store.ledger.needs_scrub |= any(old.excerpt and not new.excerpt for old, new, _ in moves)
    store.save()


def _learn(store: Store, arriving: dict[int, Example], changed: dict[int, Record]) -> None:
    """Puts every correction that learning sets into `changed`."""
    recalled: list[tuple[Record, Example]] = []

    def recall(is_spam: bool, wanted: int, start: str) -> list[Example]:
        # The table still has relabelled messages under their old label.
        spare = sum(number <= store.ledger.last_message for number in arriving)
        stored = records.of_class(store, is_spam, wanted + spare, start)
        stored = [record for record in stored if record.number not in arriving][:wanted]
        positions = located(store, stored)
        store.load(positions)
        examples = list(map(example_of, stored, positions))
        recalled.extend(zip(stored, examples, strict=True))
        return examples

    store.model.learn(store.counts, list(arriving.values()), recall)
    lesson = [(changed[number], example) for number, example in arriving.items()]
    for record, example in lesson + recalled:
        if example.correction != record.correction:
            latest = changed.get(record.number, record)
            changed[record.number] = latest._replace(correction=example.correction)
