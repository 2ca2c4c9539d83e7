"""What the classifier's methods return."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

Verdict: TypeAlias = Literal["spam", "ham", "unsure"]


class Clue(NamedTuple):
    """A token, the number of learned messages of each class that hold it, and its effect."""

    token: str
    spam: int
    ham: int
    contribution: float


class Classification(NamedTuple):
    source: str
    id: str
    verdict: Verdict
    probability: float
    score: float
    """The log-odds of spam."""
    clues: tuple[Clue, ...] = ()
    """Strongest first. Their contributions add up to the score."""


@dataclass
class Tally:
    """What one run of labelling, forgetting or undoing did."""

    learned: int = 0
    relabelled: int = 0
    removed: int = 0
    unchanged: int = 0
    protected: int = 0
    """Of the unchanged: those that a person's label, or having been forgotten or expired, held."""
    reasons: Counter[str] = field(default_factory=Counter)
    """Why items were skipped."""
    change: int | None = None
    """Its number in the history, unless it changed nothing."""
    before: Classification | None = None
    after: Classification | None = None
    """When a person labels one message: how it scored before and after."""

    @property
    def skipped(self) -> int:
        return self.reasons.total()


class Change(NamedTuple):
    """An entry of the history."""

    number: int
    time: datetime
    user: str
    command: str
    source: str
    learned: int = 0
    relabelled: int = 0
    confirmed: int = 0
    """Labels that stayed as they were, and became this person's."""
    removed: int = 0
    mistakes: int = 0
    """A person's labels that differed from the verdict of a trained model."""
    undone_by: int | None = None


class Preview(NamedTuple):
    """Enough of a message for a person to recognise it."""

    sender: str
    subject: str
    text: str


class ChangedMessage(NamedTuple):
    """A message of one change, as it is now."""

    id: str
    set_to: str
    """The state that the change gave it."""
    state: str
    """`spam`, `ham`, `forgotten`, `expired` or `undone`."""
    person: str | None
    """Who labelled it. None for an import."""
    source: str
    preview: Preview


class Question(NamedTuple):
    """A message that is up for review."""

    preview: Preview
    classification: Classification
    """For a stored message, by a model that has not seen it."""
    label: str | None
    """What it is stored as, if it is."""


class TokenCounts(NamedTuple):
    token: str
    spam: int
    ham: int
    probability: float
    """Of spam, for a message with this token, judged by its counts alone."""


class Stats(NamedTuple):
    location: str
    size_bytes: int
    model: str
    spam_messages: int
    ham_messages: int
    tokens: int
    spam_threshold: float
    ham_threshold: float
    last_training: datetime | None
    last_feedback: datetime | None
    recent_feedback: int
    recent_corrections: int
    last_retrain: datetime | None
    advice: str | None


class Check(NamedTuple):
    messages: int
    tokens: int
    faults: list[str]

    @property
    def ok(self) -> bool:
        return not self.faults
