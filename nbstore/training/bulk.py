"""Long runs of labels, as a series of transactions with room for other writers between them."""

from collections.abc import Iterable, Iterator

from nbstore.errors import SourceError
from nbstore.message import Item
from nbstore.preparing import Chunk, prepare, size_of
from nbstore.results import Tally
from nbstore.store import history, records
from nbstore.store.store import Store
from nbstore.training.lesson import Lesson
from nbstore.workers import map_chunks

SMALLEST_BATCH, LARGEST_BATCH = 2_000, 25_000
SHARED_BATCH = 100
BATCH_BYTES = 2**26


def learn(store: Store, items: Iterable[Item], command: str, source: str, workers: int) -> Tally:
    with store.reading():
        lesson = Lesson(store, store.settings, command, source)
    seen: dict[str, bool] = {}
    batch, size = _batch_size(store), 0
    try:
        for chunk in prepared(store, items, workers, skip_known=command == history.IMPORT):
            lesson.add(chunk, seen)
            size += sum(len(getattr(item, "excerpt", None) or b"") for item in chunk.items)
            if len(lesson.pending) >= batch or size > BATCH_BYTES:
                is_shared = _commit(lesson)
                batch, size = SHARED_BATCH if is_shared else min(batch * 2, _batch_size(store)), 0
    except SourceError as error:
        _commit(lesson)
        if change := lesson.tally.change:
            raise SourceError(f"{error}; what was read is learned, as change {change}") from error
        raise
    _commit(lesson)
    return lesson.tally


def _commit(lesson: Lesson) -> bool:
    """All that is pending, in small pieces while others are writing too. Say if they were."""
    is_shared = False
    while lesson.pending:
        is_shared |= lesson.commit(SHARED_BATCH)
    lesson.store.trim_cache()
    return is_shared


def prepared(
    store: Store, items: Iterable[Item], workers: int, skip_known: bool
) -> Iterator[Chunk]:
    settings, lookups = store.settings, Store(store.backend)  # A worker opens its own connection.

    def known(digests: list[str]) -> set[str]:
        if not skip_known:
            return set()
        with lookups.transaction(write=False):
            return records.known(lookups, digests)

    def job(chunk: list[Item]) -> Chunk:
        return prepare(chunk, settings, keep_excerpts=True, known=known)

    with lookups:
        yield from map_chunks(job, items, size_of, workers)


def _batch_size(store: Store) -> int:
    """A commit rewrites most pages of the token table, so batches grow with the model."""
    return min(max(sum(store.counts.totals.messages) // 4, SMALLEST_BATCH), LARGEST_BATCH)
