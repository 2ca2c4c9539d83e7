"""A queue of messages for a person to label. Each answer is saved at once."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from nbstore.evaluation import stored
from nbstore.message import Item, Progress, Skipped, as_label
from nbstore.models.counts import Positions
from nbstore.preparing import Prepared, from_excerpts, from_record, preview
from nbstore.results import Classification, Question, Tally
from nbstore.scoring import classify_loaded
from nbstore.store import history, records
from nbstore.store.backend import Backend
from nbstore.store.store import Store
from nbstore.training import bulk, removal
from nbstore.training.lesson import Lesson


class _Entry(NamedTuple):
    message: Prepared
    positions: Positions
    unseen: Classification | None = None
    """A stored message's result out of sample, which fixes its place in the queue."""


class Review:
    def __init__(self, backend: Backend, command: str) -> None:
        self.skipped = Counter[str]()
        """What was left out of the queue, by reason."""
        self._store = Store(backend, cache_size=sys.maxsize)  # Positions last as long as the queue.
        self._command = command
        self._queue: list[_Entry] = []
        self._answered: list[tuple[_Entry, int | None]] = []

    @classmethod
    def of_unlabelled(cls, backend: Backend, items: Iterable[Item], workers: int) -> Self:
        review, seen = cls(backend, "review"), set()
        store = review._store
        with store.reading():
            pass
        for chunk in bulk.prepared(store, items, workers, skip_known=True):
            located = iter(store.counts.locate(chunk.tokens))
            for item in chunk.items:
                if isinstance(item, Skipped):
                    review.skipped[item.reason] += 1
                    continue
                positions = next(located)
                if item.excerpt is None or item.digest in seen:
                    review.skipped["copy" if item.excerpt else "labelled before"] += 1
                else:
                    seen.add(item.digest)
                    review._queue.append(_Entry(item._replace(is_spam=None), positions))
        review._reorder()
        return review

    @classmethod
    def of_suspects(cls, backend: Backend, workers: int, progress: Progress | None) -> Self:
        review = cls(backend, history.SUSPECTS)
        store = review._store
        evaluation = stored.evaluate(store, "kfold", workers, progress=progress)
        mistakes = {evaluation.digests[index]: index for index in evaluation.mistakes()}
        with store.reading():
            found = records.by_digest(store, list(mistakes))
            for digest, index in mistakes.items():
                record = found.get(digest)
                if not (
                    record and record.is_counted and record.is_spam == evaluation.labels[index]
                ):
                    continue  # Changed meanwhile.
                change = history.get(store, record.change)
                if change and change.command == history.SUSPECTS:
                    continue  # Someone has looked at it.
                message = from_record(record)
                (positions,) = store.counts.locate(from_excerpts([message], store.settings).tokens)
                review._queue.append(_Entry(message, positions, evaluation.classification(index)))
        return review

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._store.close()

    def __len__(self) -> int:
        return len(self._queue)

    def __iter__(self) -> Iterator[Question]:
        """The queue as it stands. `label` and `skip` answer its first question."""
        for entry in list(self._queue):
            (result,) = self._classify([entry], explain=True)
            if entry.unseen:
                result = entry.unseen._replace(clues=result.clues)
            is_spam = entry.message.is_spam
            label = None if is_spam is None else records.LABELS[is_spam]
            yield Question(preview(entry.message.excerpt), result, label)

    def label(self, is_spam: bool) -> Tally:
        message = self._queue[0].message._replace(is_spam=as_label(is_spam))
        settings = self._store.settings
        lesson = Lesson(self._store, settings, self._command, message.source)
        lesson.add(from_excerpts([message], settings))
        lesson.commit()
        self._answered.append((self._queue.pop(0), lesson.tally.change))
        self._reorder()
        return lesson.tally

    def skip(self) -> None:
        self._answered.append((self._queue.pop(0), None))

    def undo(self) -> bool:
        """Take back the latest answer and ask again. False if there is none."""
        if not self._answered:
            return False
        entry, change = self._answered.pop()
        if change:
            removal.undo(self._store, change)
            self._reorder()
        self._queue.insert(0, entry)
        return True

    def _reorder(self) -> None:
        if self._command != history.SUSPECTS:
            certainty = [abs(result.score) for result in self._classify(self._queue)]
            order = sorted(range(len(certainty)), key=certainty.__getitem__)
            self._queue = [self._queue[index] for index in order]

    def _classify(self, entries: list[_Entry], explain: bool = False) -> list[Classification]:
        positions = [entry.positions for entry in entries]
        with self._store.reading():
            self._store.load(positions)
        return classify_loaded(
            self._store, [entry.message for entry in entries], positions, explain
        )
