"""Work on the whole table of tokens, which learning and scoring never do."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import bindparam, delete, func, select

from nbstore.store import schema
from nbstore.store.backend import Row
from nbstore.store.cache import FETCH
from nbstore.store.session import Session

_c = schema.tokens.c
_SIZE = select(func.count()).select_from(schema.tokens)
_DROP_UNUSED = delete(schema.tokens).where(_c.ham == 0, _c.spam == 0, _c.weight == 0)
_COUNT_OF_COUNTS = [select(count, func.count()).group_by(count) for count in (_c.ham, _c.spam)]
_FREQUENT = select(_c.token, _c.spam, _c.ham).where(_c.ham + _c.spam >= bindparam("least"))


def size(session: Session) -> int:
    return int(session.run(_SIZE).fetchall()[0][0])


def counts_of(session: Session, tokens: Sequence[str]) -> dict[str, tuple[int, int]]:
    """The spam and ham counts of those that are known."""
    return {token: (spam, ham) for token, ham, spam, _ in session.among(FETCH, tokens)}


def frequent(session: Session, least: int) -> list[Row]:
    """Each token that at least so many messages hold, with its spam and ham counts."""
    return list(session.run(_FREQUENT, least=least).fetchall())


def add(session: Session, differences: Sequence[Row]) -> None:
    session.upsert(schema.tokens, differences, add=True)


def drop_unused(session: Session) -> None:
    session.run(_DROP_UNUSED)


def count_of_counts(session: Session) -> Counter[tuple[int, int]]:
    return Counter(
        {
            (label, count): tokens
            for label, statement in enumerate(_COUNT_OF_COUNTS)
            for count, tokens in session.run(statement)
        }
    )
