"""From an excerpt to its distinct tokens, in order of appearance. No token holds a space.

Counts must equal a recount of the stored excerpts, so any change to the result raises VERSION.
"""

import re
import string
import unicodedata
from collections.abc import Callable
from hashlib import sha256
from operator import add

from nbstore.mail.excerpt import Excerpt

VERSION = 1

_LONGEST_WORD = 20
_LONGEST_NAME = 40


def _separating_table(kept: str) -> bytes:
    """Lowers ASCII letters, and blanks all other ASCII but digits and `kept`."""
    stays = (string.ascii_letters + string.digits + kept).encode()
    return bytes(byte if byte in stays or byte > 127 else 32 for byte in range(256)).lower()


_WORDS = _separating_table("")
_NAMES = _separating_table(".-_")
_ZEROES = bytes.maketrans(b"123456789", b"000000000")
_SYMBOL = re.compile(
    "([\u0080-\u00bf\u00d7\u00f7\u2000-\u2bff\u3001-\u3004\u3008-\u303f\ufe10-\ufe6f\ufffd"
    "\U0001f000-\U0001faff])"
)
# Thai, Lao, kana, Han and Hangul, where spaces do not mark words.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")
# Styled letters that NFKC leaves alone, and accents that it found no letter for.
_PLAIN_LETTERS = {
    **dict(zip("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ", string.ascii_lowercase, strict=True)),
    **{chr(a + i): c for a in (0x1F150, 0x1F170) for i, c in enumerate(string.ascii_lowercase)},
    **dict.fromkeys(map(chr, range(0x300, 0x370)), ""),
}
_STYLED = re.compile(f"[{''.join(_PLAIN_LETTERS).replace('x', '')}]")
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]+")
_HOP_DETAIL = re.compile(r"(?:;[^\t]*| id [^\s;]+)")
_PATH_WORD = re.compile(r"[/.?&]([a-z]{2,12})(?=[/.?=]|\Z)")
_TEXTBOOK_WORD = re.compile(r"[a-z0-9']+")


def textbook_tokens(excerpt: Excerpt) -> list[str]:
    """The words of plain text, or of an email's subject."""
    words = _TEXTBOOK_WORD.findall(excerpt.get("subject", excerpt.get("text", "")).lower())
    # Database keys have a size limit; the digest keeps long words distinct.
    return [
        word if len(word) <= 200 else f"{word[:100]}~{sha256(word.encode()).hexdigest()}"
        for word in dict.fromkeys(words)
    ]


def adaptive_tokens(excerpt: Excerpt) -> list[str]:
    """The words of the text, and of every other field behind that field's name."""
    tokens: list[str] = []
    for field, value in excerpt.items():
        if not value:
            continue
        if field == "text":
            tokens += _prose(value)
            tokens.append(f"length:{1 << len(value).bit_length() - 1}+")
            continue
        words = _READERS.get(field, _names)(value)
        if field == "subject":
            tokens += words
        prefix = field + ":"
        tokens += [prefix + word for word in words]
    return list(dict.fromkeys(tokens))


def _split(text: str, table: bytes) -> list[str]:
    pairs: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        pieces = _UNSPACED.split(_STYLED.sub(lambda match: _PLAIN_LETTERS[match[0]], text))
        for run in pieces[1::2]:
            pairs += map(add, run, run[1:]) if len(run) > 1 else run
        text = " ".join(_SYMBOL.split(" ".join(pieces[::2]).casefold()))
    return text.encode().translate(table).decode().split() + pairs


def _prose(text: str) -> list[str]:
    words: list[str] = []
    for word in dict.fromkeys(_split(text, _WORDS)):
        if len(word) > _LONGEST_WORD:
            words.append("(long)")
        elif word.isalpha():
            words.append(word)
        else:
            words += _shapes(word)
    return words + [mark for mark in string.punctuation if mark in text]


def _shapes(word: str) -> tuple[str, ...]:
    """A long number or code is seldom seen twice, but its shape is."""
    shape = word.encode().translate(_ZEROES).decode()
    if len(word) < 5:
        return word, shape
    return ("(code)",) if len(word) > 7 and "0" in shape.strip("0") else (shape,)


def _names(text: str) -> list[str]:
    """Words, host names and the halves of addresses."""
    return [
        name if sum(map(str.isdigit, name)) < 5 else "(code)"
        for name in _split(text, _NAMES)
        if len(name) <= _LONGEST_NAME
    ]


def _hops(text: str) -> list[str]:
    return [
        name
        for name in _split(_HOP_DETAIL.sub("", text), _NAMES)
        if ("." in name or name.isalpha()) and len(name) <= _LONGEST_NAME
    ]


def _message_id(text: str) -> list[str]:
    """Its domain, and its pattern, which tells the program that made it."""
    unique, _, domain = text.partition("@")
    pattern = _ALPHANUMERIC.sub(lambda run: str(len(run[0])), unique)
    return [*_names(domain.replace(".", " ")), *pattern.replace("\0", "\1")[:20].split()]


def _links(text: str) -> list[str]:
    tokens: list[str] = []
    for link in text.split():
        host = link.partition("/")[0].partition("?")[0]
        for name in _split(host.rpartition("@")[2].partition(":")[0], _NAMES)[:1]:
            labels = name.strip(".").split(".")
            domains = (".".join(labels[-count:]) for count in (1, 2, 3))
            tokens += [domain for domain in domains if len(domain) <= _LONGEST_NAME]
        tokens += ["/" + word for word in _PATH_WORD.findall(link, len(host))]
    return tokens


def _part_kinds(text: str) -> list[str]:
    return [kind for kind in text.split() if kind.isprintable() and len(kind) <= 2 * _LONGEST_NAME]


_READERS: dict[str, Callable[[str], list[str]]] = {
    "subject": _prose,
    "file": _prose,
    "received": _hops,
    "message-id": _message_id,
    "link": _links,
    "part": _part_kinds,
}
