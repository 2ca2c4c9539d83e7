"""A snapshot's messages counted afresh, beside the counts that it stores."""

import numpy as np

from nbstore.corpus import Corpus
from nbstore.message import Progress
from nbstore.models.counts import Counts, Positions, Totals
from nbstore.results import Check
from nbstore.store import schema
from nbstore.store.store import Store


class Recount:
    def __init__(self, snapshot: Store, workers: int, progress: Progress | None) -> None:
        self.corpus = corpus = Corpus(snapshot.settings, keep_sources=False)
        corpus.add_stored(snapshot, workers, progress)
        pages: list[tuple[Positions, Positions]] = []
        for page in snapshot.pages(schema.tokens, 20_000):
            tokens, *columns = zip(*page, strict=True)
            pages.append((corpus.vocabulary.locate(tokens), np.array(columns).astype(np.int32)))
        corpus.vocabulary.finish()
        self.stored = Counts(Totals(list(snapshot.counts.totals.messages)), corpus.vocabulary.size)
        while pages:
            positions, values = pages.pop()
            self.stored.table[:, positions] = values


def check(store: Store, workers: int, progress: Progress | None) -> Check:
    with store.snapshot() as snapshot:
        if faults := snapshot.backend.faults(snapshot.driver):
            return Check(0, 0, [f"the file is damaged ({faults[0]}); restore it from a backup"])
        recount = Recount(snapshot, workers, progress)
    corpus, stored = recount.corpus, snapshot.counts.totals
    fresh = snapshot.model.empty_counts(corpus.vocabulary.size)
    fresh.add(corpus.examples)
    if snapshot.settings != corpus.settings:
        faults.append("the model was counted with another release's tokens")
    if fresh.totals.messages != stored.messages:
        faults.append(
            "the totals say {:,} ham and {:,} spam, but {:,} and {:,} are stored".format(
                *stored.messages, *fresh.totals.messages
            )
        )
    if wrong := np.count_nonzero((fresh.table != recount.stored.table).any(axis=0)):
        faults.append(f"tokens that differ from a recount of the stored messages: {wrong:,}")
    if fresh.totals.count_of_counts != stored.count_of_counts:
        faults.append("the count of counts differs from a recount")
    faults = [f"{fault}; `nbstore retrain` repairs that" for fault in faults]
    return Check(len(corpus.examples), corpus.vocabulary.size, faults)
