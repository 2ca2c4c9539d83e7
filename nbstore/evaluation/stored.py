"""Evaluation on a model's own stored messages."""

from typing import Any

from nbstore.corpus import Corpus
from nbstore.evaluation import protocols
from nbstore.evaluation.report import Evaluation
from nbstore.store.store import Store


def evaluate(
    store: Store,
    protocol: str,
    workers: int,
    *,
    model: str | None = None,
    k: float | None = None,
    **options: Any,
) -> Evaluation:
    with store.snapshot() as snapshot:
        settings = snapshot.settings if k is None else snapshot.settings._replace(k=k)
        if model and model != settings.model:
            settings = settings._replace(model=model, ham_threshold=None, spam_threshold=None)
        corpus = Corpus(settings)
        corpus.add_stored(snapshot, workers, options.get("progress"))
    corpus.vocabulary.finish()
    return protocols.run(corpus, protocol, **options)
