"""Tell mail from text and text from binary data by their first bytes."""

import io
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import IO

from nbstore.message import MAX_MESSAGE_BYTES

HEAD_BYTES = 2**16
TOO_LARGE = f"larger than {MAX_MESSAGE_BYTES >> 20} MiB"
USUAL_MAIL_STARTS = (b"Received:", b"Return-Path:", b"Delivered-To:", b"From:", b"Subject:")

# "Note: call me" has the form of a header too, so mail must have one that mail programs write.
# The envelope line may come after some: MH puts its notes above it.
_MAIL = re.compile(
    rb"(?>(?:>?From |[!-9;-~]++[ \t]*+:).*\n(?:[ \t].*\n)*+){0,200}?"
    rb"(?:received|return-path|delivered-to|from|to|cc|subject|date|message-id|mime-version"
    rb"|content-(?:type|transfer-encoding)|dkim-signature|arc-seal|x-[\w-]+)[ \t]*:",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a\x1c-\x1f]")


def is_mail(head: bytes) -> bool:
    return head.startswith(USUAL_MAIL_STARTS) or _MAIL.match(head) is not None


def is_wide(head: bytes) -> bool:
    """Whether this may be UTF-16 or UTF-32."""
    return head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or head.count(0, 0, 64) > 5


def unpadded(head: bytes) -> bytes:
    """Without the BOM and blank lines that an editor or a paste puts first."""
    return head.removeprefix(BOM_UTF8).lstrip()


def encoding_of(sample: bytes) -> str:
    # Among all code pages, a short Windows-1252 text is often taken for another.
    candidates = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"] if is_wide(sample) else ["cp1252"]
    if not is_wide(sample) and sample.decode(errors="ignore").encode() == sample:
        return "utf_8_sig"  # The usual case, spared a slow import.
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=candidates, threshold=1.0).best()
    return match.encoding if match else "cp1252"


def as_text(data: bytes) -> str | None:
    """None for empty or binary data."""
    text = data.decode(encoding_of(data), errors="replace")
    start = text[:2000]
    is_binary = len(_CONTROL.findall(start)) * 25 > len(start)
    return None if is_binary or not text.strip() else text


def readable(data: bytes) -> bytes:
    """Undo what an editor does to mail that it saves."""
    if is_wide(data) and (text := as_text(data)):
        data = text.encode()
    return unpadded(data if b"\n" in data else data.replace(b"\r", b"\n"))


def read_whole(head: bytes, rest: IO[bytes], size: int = 0) -> bytes | None:
    """None if it is too large. `size` is 0 when unknown."""
    if size > MAX_MESSAGE_BYTES:
        return None
    data = io.BytesIO()
    data.write(head)
    while data.tell() <= MAX_MESSAGE_BYTES and (block := rest.read(HEAD_BYTES)):
        data.write(block)
    return data.getvalue() if data.tell() <= MAX_MESSAGE_BYTES else None
