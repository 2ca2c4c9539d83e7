"""What sources yield and the classifier takes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

MAX_MESSAGE_BYTES = 150 * 2**20


@dataclass(slots=True)
class Message:
    """Plain text (`str`) or a raw email (`bytes`), with its label if it has one."""

    content: str | bytes
    is_spam: bool | None = None
    id: str | None = None
    source: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        # On the way to a worker, this spares the default's walk over the slots.
        return Message, (self.content, self.is_spam, self.id, self.source)


@dataclass(slots=True)
class Skipped:
    """Something that was passed over. Summaries count these by `reason`."""

    source: str
    reason: str


Item: TypeAlias = Message | Skipped
Content: TypeAlias = str | bytes | Message
Contents: TypeAlias = Content | Iterable[Content | Skipped]
Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of messages done so far, and of all."""


def as_item(message: Content | Skipped) -> Item:
    item = message if isinstance(message, Message | Skipped) else Message(message)
    if isinstance(item, Message):
        if not isinstance(item.content, str | bytes):
            raise TypeError(f"a message is str or bytes, not {type(item.content).__name__}")
        if not isinstance(item.id, str | None):
            raise TypeError(f"a message's id is str, not {type(item.id).__name__}")
    return item


def as_items(messages: Contents) -> Iterator[Item]:
    return map(as_item, [messages] if isinstance(messages, str | bytes | Message) else messages)


def as_label(is_spam: object) -> bool:
    if is_spam not in (True, False):
        raise ValueError(f"a message to learn needs is_spam=True or False, not {is_spam!r}")
    return bool(is_spam)


def as_labelled(messages: Contents) -> Iterator[Item]:
    for item in as_items(messages):
        if isinstance(item, Message):
            as_label(item.is_spam)
        yield item


def as_ids(ids: str | Iterable[str]) -> list[str]:
    listed = [ids] if isinstance(ids, str) else list(ids)
    if not all(isinstance(each, str) for each in listed):
        raise TypeError("a message's id is str")
    return listed
