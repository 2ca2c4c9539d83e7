"""The adaptive model's tokens: the words of the text, and of other fields behind their name."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from operator import add

from nbstore.mail.excerpt import Excerpt, visible

Word = bytes | str
"""Bytes are a run of letters, still to be read. A string is a token already."""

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
_PUNCTUATION, _SPACES = string.punctuation.encode(), string.whitespace.encode()
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]+")
_HOP_DETAIL = re.compile(r";[^\t]*| id [^\s;]+")
_PATH_WORD = re.compile(r"[/.?&]([a-z]{2,12})(?=[/.?=]|\Z)")


def words_of(excerpt: Excerpt) -> Iterator[tuple[str, Sequence[Word]]]:
    for field, value in excerpt.items():
        if not value:
            continue
        if field == "received":
            value = _HOP_DETAIL.sub("", value)
        elif field == "message-id":
            yield field, _id_pattern(value)
            value = value.partition("@")[2].replace(".", " ")
        data = value.encode(errors="surrogatepass")
        if field in ("link", "part"):
            yield field, data.split()
        elif field in _PROSE_FIELDS:
            words = data.translate(_WORDS).split()
            yield field, words
            absent = _PUNCTUATION.translate(None, data)
            yield field, _PUNCTUATION.translate(None, absent).decode()
            if field == "text" and words:
                length = len(data.translate(None, _SPACES)) + len(words)  # However it is spaced.
                yield field, [f"length:{1 << length.bit_length() - 1}+"]
        else:
            yield field, data.translate(_NAMES).split()


def tokens_of(field: str, word: Word) -> list[str]:
    if isinstance(word, bytes):
        tokens = _READERS.get(field, _names)(word.decode(errors="ignore"))
    else:
        tokens = [word]
    if field == "text":
        return tokens
    named = [f"{field}:{token}" for token in tokens]
    return tokens + named if field == "subject" else named


def _plain(word: str, table: bytes) -> list[str]:
    """A word outside ASCII may be styled, hold symbols or invisible letters, or be a sentence."""
    if word.isascii():
        return [word]
    text = unicodedata.normalize("NFKC", visible(word))
    pieces = _UNSPACED.split(text)
    pairs: list[str] = []
    for run in pieces[1::2]:
        pairs += map(add, run, run[1:]) if len(run) > 1 else run
    text = _STYLED.sub(lambda match: _PLAIN_LETTERS[match[0]], " ".join(pieces[::2]))
    text = " ".join(_SYMBOL.split(text.casefold()))
    return text.encode().translate(table).decode().split() + pairs


def _prose(text: str) -> list[str]:
    tokens: list[str] = []
    for word in _plain(text, _WORDS):
        if len(word) > _LONGEST_WORD:
            tokens.append("(long)")
        elif word.isalpha():
            tokens.append(word)
        else:
            tokens += _shapes(word)
    return tokens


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
        for name in _plain(text, _NAMES)
        if len(name) <= _LONGEST_NAME
    ]


def _hop(text: str) -> list[str]:
    return [
        name
        for name in _plain(text, _NAMES)
        if ("." in name or name.isalpha()) and len(name) <= _LONGEST_NAME
    ]


def _id_pattern(message_id: str) -> list[str]:
    """It tells the program that made the id."""
    pattern = _ALPHANUMERIC.sub(lambda run: str(len(run[0])), message_id.partition("@")[0])
    return [piece for piece in pattern[:20].split() if piece.isprintable() and piece.isascii()]


def _link(link: str) -> list[str]:
    authority = link.partition("/")[0].partition("?")[0]
    tokens = ["/" + word for word in _PATH_WORD.findall(link, len(authority))]
    for host in authority.rpartition("@")[2].encode().translate(_NAMES).decode().split()[:1]:
        for name in _plain(host, _NAMES)[:1]:
            labels = name.strip(".").split(".")
            domains = (".".join(labels[-count:]) for count in (1, 2, 3))
            tokens += [domain for domain in domains if len(domain) <= _LONGEST_NAME]
    return tokens


def _part_kind(kind: str) -> list[str]:
    return [kind] if kind.isprintable() and len(kind) <= 2 * _LONGEST_NAME else []


_PROSE_FIELDS = ("text", "subject", "file")
_READERS: dict[str, Callable[[str], list[str]]] = {
    **dict.fromkeys(_PROSE_FIELDS, _prose),
    "received": _hop,
    "link": _link,
    "part": _part_kind,
}
