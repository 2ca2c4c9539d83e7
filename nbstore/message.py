"""What sources yield and the classifier takes."""

from dataclasses import dataclass

MAX_MESSAGE_BYTES = 150 * 2**20


@dataclass(slots=True)
class Message:
    """Plain text (`str`) or a raw email (`bytes`), with its label if it has one."""

    content: str | bytes
    is_spam: bool | None = None
    id: str | None = None
    source: str = ""


@dataclass(slots=True)
class Skipped:
    """Something that was passed over. Summaries count these by `reason`."""

    source: str
    reason: str
