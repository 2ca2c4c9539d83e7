"""The scheduled job: expire, rebuild, measure, and swap in if the gates pass.

All but the swap works on a snapshot. The swap adds the difference between the new counts and the
snapshot's to the live table, so whatever was learned meanwhile stays.
"""

import math
import time
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nbstore.errors import BusyError, TooLittleDataError
from nbstore.evaluation import protocols
from nbstore.evaluation.report import Evaluation
from nbstore.message import Progress
from nbstore.models.counts import HAM, WEIGHT, Counts, Example
from nbstore.models.scratch import Scratch
from nbstore.models.settings import Settings
from nbstore.store import history, records, token_table
from nbstore.store.store import Store
from nbstore.training.recount import Recount

DEFAULT_HAM_LOST = 0.001
ATTEMPTS = 10


@dataclass(frozen=True)
class Plan:
    keep: int | None = None
    """The most messages to keep."""
    keep_days: float | None = None
    max_ham_lost: float | None = None
    min_auc: float | None = None
    tune: bool = False
    """Set the spam threshold for `max_ham_lost`."""
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.keep is not None and self.keep < 1:
            raise ValueError("keep must be 1 or more")
        if self.keep_days is not None and not self.keep_days >= 0:
            raise ValueError("keep_days must be 0 or more")
        if not all(rate is None or 0 <= rate <= 1 for rate in (self.max_ham_lost, self.min_auc)):
            raise ValueError("max_ham_lost and min_auc must be from 0 to 1")


@dataclass
class Retrained:
    spam_messages: int
    ham_messages: int
    expired: int
    spam_threshold: float
    evaluation: Evaluation | None = None
    """Of the candidate, out of sample. None if there are too few messages."""
    tuned: bool = False
    swapped: bool = False
    failed_gates: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Overtaken(Exception):
    """The difference from the snapshot no longer fits the live model."""


def retrain(store: Store, plan: Plan, workers: int, progress: Progress | None) -> Retrained:
    for _ in range(ATTEMPTS):
        with store.snapshot() as snapshot:
            recount = Recount(snapshot, workers, progress)
        examples = recount.corpus.examples
        kept = _kept(examples, recount.corpus.facts, plan, snapshot.model.minimum)
        result, settings = _measure(recount, kept, plan)
        if plan.dry_run or result.failed_gates:
            return result
        candidate = Scratch(settings.build(), recount.corpus.vocabulary.size)
        candidate.learn([examples[index] for index in kept])
        try:
            with store.writing():
                _swap(store, snapshot, recount, candidate, settings if result.tuned else None)
        except _Overtaken:
            continue
        result.swapped = True
        return result
    raise BusyError(f"other retrains of {store.backend.name} kept finishing first; try again later")


def _kept(examples: list[Example], facts: NDArray[np.void], plan: Plan, least: int) -> list[int]:
    """Each class keeps its share of `keep`, people's labels first, and enough to give verdicts."""
    oldest = -math.inf if plan.keep_days is None else time.time() - plan.keep_days * 86_400
    is_recent = facts["labelled_at"] >= oldest
    labels = np.array([example.is_spam for example in examples])
    ranked = np.lexsort((facts["number"], facts["labelled_at"], facts["is_personal"], is_recent))
    classes = [ranked[labels[ranked] == label][::-1] for label in (False, True)]
    wanted = [int(is_recent[members].sum()) for members in classes]
    floors = [min(least, len(members)) for members in classes]
    wanted = list(map(max, wanted, floors))
    if plan.keep is not None and sum(wanted) > plan.keep:
        floors = [min(floor, max(plan.keep // 2, 1)) for floor in floors]
        ham = round(plan.keep * wanted[HAM] / sum(wanted))
        ham = max(min(ham, plan.keep - floors[1]), floors[0])
        wanted = [ham, max(plan.keep - ham, floors[1])]
    return sorted(classes[0][: wanted[0]].tolist() + classes[1][: wanted[1]].tolist())


def _measure(recount: Recount, kept: list[int], plan: Plan) -> tuple[Retrained, Settings]:
    corpus, settings = recount.corpus, recount.corpus.settings
    spam = sum(corpus.examples[index].is_spam for index in kept)
    expired = len(corpus.examples) - len(kept)
    result = Retrained(spam, len(kept) - spam, expired, settings.build().spam_threshold)
    try:
        # Tuning is about the rarest mistakes, so it needs a score for every message.
        evaluation = protocols.run(corpus, "kfold" if plan.tune else "holdout", only=kept)
    except TooLittleDataError as error:
        # A gate that cannot be checked has not been passed.
        has_gates = plan.max_ham_lost is not None or plan.min_auc is not None
        said = result.failed_gates if has_gates else result.notes
        said.append(f"not measured{' or tuned' * plan.tune}: {error}")
        return result, settings
    if plan.tune:
        rate = DEFAULT_HAM_LOST if plan.max_ham_lost is None else plan.max_ham_lost
        # With fewer than 3 / rate, even a run with no mistake does not show the rate is met.
        if result.ham_messages * rate < 3:
            needs = f"{math.ceil(3 / rate):,} ham" if rate else "endless ham"
            result.notes.append(
                f"not tuned: a rate of {rate * 100:g}% needs {needs},"
                f" and there are {result.ham_messages:,}"
            )
        else:
            result.tuned, result.spam_threshold = True, max(evaluation.cut_for(rate), 0)
            settings = settings._replace(spam_threshold=result.spam_threshold)
            evaluation = evaluation.under(settings.build())
    result.evaluation = evaluation
    if plan.max_ham_lost is not None and evaluation.ham_lost > plan.max_ham_lost:
        result.failed_gates.append(
            f"{evaluation.ham_lost:.3%} of ham was called spam, over {plan.max_ham_lost:.3%}"
        )
    if plan.min_auc is not None and evaluation.auc < plan.min_auc:
        result.failed_gates.append(f"the AUC is {evaluation.auc:.5f}, under {plan.min_auc:g}")
    return result, settings


def _swap(
    store: Store, snapshot: Store, recount: Recount, candidate: Scratch, tuned: Settings | None
) -> None:
    has_changed = store.stamp != snapshot.stamp
    if store.ledger.retrained_at != snapshot.ledger.retrained_at:
        raise _Overtaken
    if has_changed and store.ledger.last_change < snapshot.ledger.last_change:
        raise _Overtaken  # An older backup was restored.
    now = {row[0]: row[1:] for row in records.versions(store)} if has_changed else {}
    corrections, expiring = {}, []
    numbers, changes = (recount.corpus.facts[name].tolist() for name in ("number", "change"))
    for old, number, last_change in zip(recount.corpus.examples, numbers, changes, strict=True):
        new = candidate.learned.get(old.digest)
        if has_changed and now.get(number) != (last_change, old.correction):
            # Someone changed it meanwhile, starting from its old record: the difference skips it.
            candidate.counts.remove([new] if new else [])
            candidate.counts.add([old])
        elif new is None:
            expiring.append(old.digest)
        elif new.correction != old.correction:
            corrections[number] = new.correction
    settings = store.settings._replace(tokenizer=recount.corpus.settings.tokenizer)
    if tuned:
        ham_threshold = settings.ham_threshold
        if ham_threshold is not None and tuned.spam_threshold is not None:
            ham_threshold = min(ham_threshold, tuned.spam_threshold)
        settings = settings._replace(
            ham_threshold=ham_threshold, spam_threshold=tuned.spam_threshold
        )
    repaired = _add_difference(store, recount, candidate.counts)
    if repaired or corrections or expiring or settings != store.settings:
        tuning = f"spam threshold {settings.build().spam_threshold:.3g}" if tuned else ""
        change = history.draft(store, "retrain", tuning)._replace(removed=len(expiring))
        history.save(store, change)
        _expire(store, expiring, change.number)
    records.set_corrections(store, corrections)
    store.set_settings(settings)
    store.counts.totals.streak, store.ledger.retrained_at = 0, time.time()
    store.save()
    store.stamp = None  # The table was written past the cache.


def _add_difference(store: Store, recount: Recount, new: Counts) -> bool:
    totals, old = store.counts.totals, recount.stored
    before = totals.messages, totals.count_of_counts
    totals.messages = [
        live + after - earlier
        for live, after, earlier in zip(
            totals.messages, new.totals.messages, old.totals.messages, strict=True
        )
    ]
    if any(
        n and not live and was
        for n, live, was in zip(new.totals.messages, totals.messages, before[0], strict=True)
    ):
        raise _Overtaken  # What was to keep a class alive has been taken out of it.
    difference = new.table
    difference -= old.table
    for tokens, span in recount.corpus.vocabulary.blocks():
        places = np.flatnonzero(difference[:, span].any(axis=0))
        spelled = map(tokens.__getitem__, places.tolist())
        rows = zip(spelled, *difference[:, span][:, places].tolist(), strict=True)
        token_table.add(store, sorted(rows))
    if difference[:WEIGHT].min(initial=0) < 0:
        token_table.drop_unused(store)
    if totals.count_of_counts is not None:
        totals.count_of_counts = token_table.count_of_counts(store)
    return bool(difference.any()) or before != (totals.messages, totals.count_of_counts)


def _expire(store: Store, digests: list[str], change: int) -> None:
    for start in range(0, len(digests), 5_000):
        stored = records.by_digest(store, digests[start : start + 5_000]).values()
        records.save(store, [r.erased(records.EXPIRED)._replace(change=change) for r in stored])
    if digests:
        history.drop_steps_of_expired(store)
        store.ledger.needs_scrub = 1
