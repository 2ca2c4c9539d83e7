"""Many labelled messages in memory as arrays, for measuring, checking and rebuilding."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nbstore import tokens
from nbstore.message import Item, Progress, Skipped
from nbstore.models.counts import Example
from nbstore.models.settings import Settings
from nbstore.models.vocabulary import LargeVocabulary
from nbstore.preparing import Chunk, from_excerpts, from_record, prepare, size_of
from nbstore.store import records
from nbstore.store.records import Record
from nbstore.store.store import Store
from nbstore.workers import map_chunks


class Facts(NamedTuple):
    """A stored record without its text."""

    number: int
    change: int
    correction: int
    labelled_at: float
    is_personal: bool


class Corpus:
    """Add to it, then call `vocabulary.finish()`. Its lists have an entry for each message."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings._replace(tokenizer=tokens.VERSION)
        self.model = settings.build()
        self.vocabulary = LargeVocabulary()
        self.examples: list[Example] = []
        self.sources: list[str] = []
        self.contents: list[int] = []
        """Equal for messages that read the same, whatever their ids."""
        self.facts: list[Facts] = []
        """Only for stored messages."""
        self.skipped = Counter[str]()

    def add_messages(self, items: Iterable[Item], workers: int) -> None:
        def job(chunk: list[Item]) -> Chunk:
            return prepare(chunk, self.settings, keep_excerpts=True)

        for chunk in map_chunks(job, items, size_of, workers):
            self._add(chunk)

    def add_stored(self, snapshot: Store, workers: int, progress: Progress | None) -> None:
        def stored() -> Iterator[Record]:
            for r in records.counted(snapshot):
                facts = Facts(r.number, r.change, r.correction, r.labelled_at, bool(r.person))
                self.facts.append(facts)
                yield r

        def job(chunk: list[Record]) -> Chunk:
            return from_excerpts(list(map(from_record, chunk)), self.settings)

        for chunk in map_chunks(job, stored(), lambda record: len(record.excerpt or b""), workers):
            self._add(chunk)
            if progress:
                progress(len(self.examples), sum(snapshot.counts.totals.messages))
        for example, facts in zip(self.examples, self.facts, strict=True):
            example.correction = facts.correction

    def _add(self, chunk: Chunk) -> None:
        flat = self.vocabulary.locate(chunk.tokens.tokens, chunk.tokens.indexes)
        located = iter(chunk.tokens.per_message(flat))
        for item in chunk.items:
            if isinstance(item, Skipped):
                self.skipped[item.reason] += 1
            else:
                self.examples.append(Example(item.digest, next(located), bool(item.is_spam)))
                self.sources.append(item.source)
                self.contents.append(hash(item.excerpt))
