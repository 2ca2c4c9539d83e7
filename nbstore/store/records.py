"""The record of each message that was ever learned."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select, update

from nbstore.store import schema
from nbstore.store.backend import Among
from nbstore.store.session import Session

LABELS = ("ham", "spam")
"""The states of a message that counts, indexed by `is_spam`."""
FORGOTTEN, EXPIRED, UNDONE = "forgotten", "expired", "undone"


class Record(NamedTuple):
    number: int
    digest: str
    state: str
    person: str | None
    labelled_at: float
    change: int
    correction: int
    source: str | None
    excerpt: bytes | None

    @property
    def is_counted(self) -> bool:
        return self.state in LABELS

    @property
    def is_spam(self) -> bool:
        return self.state == "spam"

    def erased(self, state: str) -> "Record":
        """Only the digest stays, so that an import can tell that the message was here."""
        return self._replace(state=state, person=None, correction=0, source=None, excerpt=None)


_c = schema.messages.c
_BY_DIGEST = select(schema.messages).where(Among(_c.digest))
_DELETE = delete(schema.messages).where(Among(_c.digest))
_KNOWN = select(_c.digest).where(Among(_c.digest), _c.state != UNDONE)
_FROM_DIGEST = select(schema.messages).where(_c.digest >= bindparam("start")).order_by(_c.digest)
_BY_PREFIX = _FROM_DIGEST.where(_c.digest < bindparam("end")).limit(2)
_OF_CLASS = _FROM_DIGEST.where(_c.state == bindparam("state")).limit(bindparam("wanted"))
_SET_CORRECTION = (
    update(schema.messages).where(_c.number == bindparam("n")).values(correction=bindparam("to"))
)
_VERSIONS = select(_c.number, _c.change, _c.correction)


def by_digest(session: Session, digests: Sequence[str]) -> dict[str, Record]:
    return {row[1]: Record._make(row) for row in session.among(_BY_DIGEST, digests)}


def known(session: Session, digests: Sequence[str]) -> set[str]:
    """Those that an import does not need to read."""
    return {digest for (digest,) in session.among(_KNOWN, digests)}


def by_prefix(session: Session, prefix: str) -> list[Record]:
    """At most two, which is enough to tell that a prefix is ambiguous."""
    return list(map(Record._make, session.run(_BY_PREFIX, start=prefix, end=prefix + "g")))


def of_class(session: Session, is_spam: bool, wanted: int, start: str) -> list[Record]:
    """In order of digest, from `start` on and round to the beginning."""
    state = LABELS[is_spam]
    rows = session.run(_OF_CLASS, state=state, start=start, wanted=wanted).fetchall()
    if len(rows) < wanted:
        earlier = session.run(_OF_CLASS, state=state, start="", wanted=wanted - len(rows))
        rows += [row for row in earlier if row[1] < start]
    return list(map(Record._make, rows))


def counted(session: Session) -> Iterator[list[Record]]:
    """A page at a time."""
    for page in session.pages(schema.messages, 2_000):
        yield [Record._make(row) for row in page if row[2] in LABELS]


def versions(session: Session) -> Iterable[tuple[int, int, int]]:
    """Each record's number, change and correction: if these are as they were, all of it is."""
    return session.run(_VERSIONS)  # type: ignore[no-any-return]


def save(session: Session, records: Sequence[Record]) -> None:
    # A row that shrank in place would keep its space, but a deleted one gives it back.
    session.among(_DELETE, [record.digest for record in records if record.excerpt is None])
    session.upsert(schema.messages, records)


def set_corrections(session: Session, by_number: dict[int, int]) -> None:
    if by_number:
        rows = ({"n": number, "to": to} for number, to in sorted(by_number.items()))
        session.run_many(_SET_CORRECTION, rows)
