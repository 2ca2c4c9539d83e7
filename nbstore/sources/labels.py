"""What folder names and mail clients' marks say about a message."""

import re
from collections.abc import Sequence
from functools import lru_cache

# True is spam and False is ham. A string is the reason why the message teaches nothing.
Label = bool | str

NO_LABEL = "no label"
DELETED = "marked as deleted"
_TRASH, _SENT, _DRAFT, _UNSORTED = "in Trash", "sent mail", "draft", "not sorted yet"

_SPAM = {"spam", "spams", "junk", "junkmail", "spamverdacht"}
_SPAM |= {"indésirable", "indésirables", "pourriel", "deseado"}
_HAM = {"ham", "hams"}
_INBOX = {"inbox", "posteingang"}
_ARCHIVE = {"archive", "archives", "archived", "archiv"}
_LEFT_OUT = {
    word: reason
    for reason, words in {
        _TRASH: "trash bin deleted papierkorb gelöschte corbeille supprimés papelera eliminados",
        _SENT: "sent sentmail outbox gesendet gesendete envoyés enviados",
        _DRAFT: "draft drafts unsent entwürfe brouillons borradores",
        _UNSORTED: "unsure quarantine bulk",
    }.items()
    for word in words.split()
}
_GMAIL_LEFT_OUT = {**_LEFT_OUT, "messages envoyés": _SENT, "chat": "chat"}
_WORD = re.compile(r"[^\W\d_]+")
_IMAP_ESCAPE = re.compile(r"&([A-Za-z0-9+,]{3,})-")
_ABOUT_SPAM = re.compile(r"anti[ _-]?spam")
_NOT_SPAM = re.compile(r"(?<![a-z])no[nt]?[ _-]?(?:spam|junk)")
_MARK_OR_BODY = re.compile(
    rb"\n(?:\r?\n|X-(Status|Mozilla-Status2?|Gmail-Labels):(.*(?:\n[ \t].*)*))"
)
_MOZILLA_DELETED = {b"Mozilla-Status": 0x8, b"Mozilla-Status2": 0x200000}


def of_name(name: str, label: Label = NO_LABEL) -> Label:
    """The label of a folder or mbox called `name`, inside a folder that has `label`."""
    name = _ABOUT_SPAM.sub("", _IMAP_ESCAPE.sub(_unescaped, name).lower())
    for level in _NOT_SPAM.sub("ham", name).split("."):  # Maildir nests with dots.
        if label in (_TRASH, _SENT, _DRAFT):
            break
        in_order = _WORD.findall(level)
        words, left_out = set(in_order), _LEFT_OUT.keys() & (in_order[:1] + in_order[-1:])
        if words & _SPAM:
            # "spam_and_ham" and "All mail Including Spam and Trash" hold both kinds.
            label = NO_LABEL if words & _HAM or left_out else True
        elif words & _HAM:
            label = False
        elif left_out:
            label = _LEFT_OUT[min(left_out)]
        elif words & _INBOX or (words & _ARCHIVE and label is not True):
            label = False
    return label


def _unescaped(escape: re.Match[str]) -> str:
    """Mail servers keep folder names in IMAP's own UTF-7."""
    return f"+{escape[1].replace(',', '/')}-".encode().decode("utf-7", "replace")


@lru_cache(maxsize=256)
def of_folder(names: Sequence[str], in_maildir: bool) -> Label:
    """The label of the files in a folder, given the names from the source down to it."""
    label: Label = NO_LABEL
    for name in names:
        label = of_name(name, label)
    if not in_maildir:
        return label
    if names[-1] == "tmp":
        return "still being delivered"
    is_inbox = len(names) == 2 or (len(names) > 2 and names[-2].lower().endswith("maildir"))
    if label == NO_LABEL and is_inbox:
        label = False
    return "new mail that nobody has seen" if label is False and names[-1] == "new" else label


def contradicts(names: Sequence[str], is_spam: bool) -> bool:
    """Whether this is a Maildir's `tmp`, or a subfolder of another kind than the person says."""
    below = of_folder(names[1:-1], False)
    return names[-1] == "tmp" or below not in (is_spam, NO_LABEL)


def of_maildir_file(name: str, label: Label) -> Label:
    _, has_flags, flags = name.rpartition("2,")
    if not has_flags or "=" in flags:
        return label
    return DELETED if "T" in flags else _DRAFT if "D" in flags else label


def of_mbox_entry(entry: bytes, label: Label) -> Label:
    """Clients that keep mail in an mbox write each message's state into its headers."""
    for mark in _MARK_OR_BODY.finditer(entry):
        name, value = mark.groups()
        if name is None:
            break
        if name == b"Gmail-Labels":
            # A sender can write this header too, so it never lifts mail out of Junk or Trash.
            if label in (False, NO_LABEL):
                label = _of_gmail_labels(value.decode(errors="replace"))
        elif name == b"Status":
            if b"D" in value:
                return DELETED
        elif (bits := re.fullmatch(rb"\s*([0-9a-fA-F]{1,8})\s*", value)) and (
            int(bits[1], 16) & _MOZILLA_DELETED[name]
        ):
            return DELETED
    return label


@lru_cache(maxsize=256)
def _of_gmail_labels(header: str) -> Label:
    if "=?" in header:
        from email.policy import default

        header = str(default.header_factory("X-Gmail-Labels", " ".join(header.split())))
    names = [name.strip().lower() for name in header.split(",")]
    return next((_GMAIL_LEFT_OUT[n] for n in names if n in _GMAIL_LEFT_OUT), "spam" in names)
