"""From messages to what learning and scoring need of them. No lock is held for any of it."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from nbstore import tokens
from nbstore.errors import MessageError, TokenizerError
from nbstore.mail.excerpt import Excerpt, excerpt_of, opened, pack, unpack
from nbstore.mail.identity import SHORT_ID_LENGTH, digest
from nbstore.mail.mime import Part
from nbstore.message import Item, Message, Skipped
from nbstore.models.settings import Settings
from nbstore.models.vocabulary import TokenLists
from nbstore.results import Preview, StoredMessage
from nbstore.store.records import Record


class Prepared(NamedTuple):
    digest: str
    is_spam: bool | None
    source: str
    excerpt: bytes | None = None


class Chunk(NamedTuple):
    """`tokens` has a list for each Prepared among the items."""

    items: list[Prepared | Skipped]
    tokens: TokenLists


def size_of(item: Item) -> int:
    return len(item.content) if isinstance(item, Message) else 0


def tokenizer(settings: Settings) -> Callable[[Excerpt], list[str]]:
    if settings.tokenizer != tokens.VERSION:
        raise TokenizerError(
            "the model was counted with another release's tokens; run `nbstore retrain` once"
        )
    return tokens.textbook_tokens if settings.model == "textbook" else tokens.adaptive_tokens


def prepare(
    items: Sequence[Item],
    settings: Settings,
    *,
    keep_excerpts: bool,
    known: Callable[[list[str]], Container[str]] = lambda digests: (),
) -> Chunk:
    """A message past a limit is skipped. One that is `known` is identified but not read."""
    tokenize, whole = tokenizer(settings), settings.model == "textbook"
    identified = [_identify(item) for item in items]
    unread = known([item.digest for item, _ in identified if isinstance(item, Prepared)])
    results, excerpts = [], []
    for item, content in identified:
        if isinstance(item, Prepared):
            try:
                excerpt = {} if item.digest in unread else excerpt_of(content, whole=whole)
                excerpts.append(excerpt)
                if keep_excerpts and item.digest not in unread:
                    item = Prepared(*item[:3], pack(excerpt))
            except MessageError as error:
                item = Skipped(item.source, str(error))
        results.append(item)
    return Chunk(results, TokenLists.of(map(tokenize, excerpts)))


def identify(items: Iterable[Item]) -> Iterable[Prepared | Skipped]:
    return (_identify(item)[0] for item in items)


def _identify(item: Item) -> tuple[Prepared | Skipped, Part | str]:
    if isinstance(item, Skipped):
        return item, ""
    try:
        content = opened(item.content)
    except MessageError as error:
        return Skipped(item.source, str(error)), ""
    return Prepared(digest(content, item.id), item.is_spam, item.source), content


def stored_chunk(records: Sequence[Record], settings: Settings) -> Chunk:
    """Stored messages as if they had just been read."""
    items: list[Prepared | Skipped] = [
        Prepared(r.digest, r.is_spam, r.source or r.digest[:SHORT_ID_LENGTH], r.excerpt)
        for r in records
    ]
    return Chunk(items, stored_tokens(records, settings))


def stored_tokens(records: Sequence[Record], settings: Settings) -> TokenLists:
    tokenize = tokenizer(settings)
    return TokenLists.of(tokenize(unpack(record.excerpt or b"")) for record in records)


def preview(content: str | bytes) -> Preview:
    return _preview(excerpt_of(opened(content)))


def describe(record: Record) -> StoredMessage:
    shown = _preview(unpack(record.excerpt) if record.excerpt else {})
    short_id = record.digest[:SHORT_ID_LENGTH]
    return StoredMessage(short_id, record.state, record.person, record.source or "", shown)


def _preview(excerpt: Excerpt) -> Preview:
    return Preview(*(excerpt.get(field, "").strip() for field in ("from", "subject", "text")))
