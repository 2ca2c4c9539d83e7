"""Evaluation on a model's own stored messages."""

from typing import Any

from nbstore.corpus import Corpus
from nbstore.evaluation import protocols
from nbstore.evaluation.report import Evaluation
from nbstore.message import Progress
from nbstore.preparing import describe
from nbstore.results import Suspect
from nbstore.store import history, records
from nbstore.store.store import Store


def evaluate(
    store: Store, protocol: str, model: str | None, workers: int, **options: Any
) -> Evaluation:
    with store.snapshot() as snapshot:
        settings = snapshot.settings
        if model not in (None, settings.model):
            settings = settings._replace(model=model, ham_threshold=None, spam_threshold=None)
        corpus = Corpus(settings)
        corpus.add_stored(snapshot, workers, options.get("progress"))
    corpus.vocabulary.finish()
    return protocols.run(corpus, protocol, **options)


def suspects(store: Store, workers: int, progress: Progress | None) -> list[Suspect]:
    evaluation = evaluate(store, "kfold", None, workers, progress=progress)
    mistakes, found = evaluation.mistakes(), []
    with store.reading():
        stored = records.by_digest(store, [evaluation.digests[index] for index in mistakes])
        for index in mistakes:
            record = stored.get(evaluation.digests[index])
            if not record or record.state != records.LABELS[int(evaluation.labels[index])]:
                continue  # Changed meanwhile.
            change = history.get(store, record.change)
            if not (change and change.command == history.SUSPECTS):  # Else someone has looked.
                found.append(Suspect(describe(record), evaluation.classification(index)))
    return found
