"""Tell mail from text and text from binary data by their first bytes."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

HEAD_BYTES = 2**16
USUAL_MAIL_STARTS = (b"Received:", b"Return-Path:", b"Delivered-To:", b"From:", b"Subject:")

# "Note: call me" has the form of a header too, so mail must have one that mail programs write.
_MAIL = re.compile(
    rb"(?:From .*\n(?:>From .*\n)?)?(?:[!-9;-~]++[ \t]*+:.*\n(?:[ \t].*\n)*+){0,200}?"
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
