"""List the files of a folder tree or of an index."""

import os
import re
from collections.abc import Iterator

from nbstore.message import Skipped
from nbstore.sources.content import HEAD_BYTES, unpadded

MAILDIR_PARTS = ("cur", "new", "tmp")
TOOL_FOLDERS = {".git", ".notmuch", "__MACOSX"}
NOT_A_FILE = "not a regular file"

_INDEX_LINE = re.compile(r"\ufeff?(spam|ham)[ \t]+([^\0]*[^\s\0])\s*", re.IGNORECASE)


def failure(path: str, error: Exception) -> Skipped:
    missing = isinstance(error, FileNotFoundError)
    return Skipped(path, "file is gone" if missing else "unreadable or damaged")


def walk(top: str) -> Iterator[tuple[str, tuple[str, ...], bool, list[str]] | Skipped]:
    """Each folder: its path, the names down to it, whether it is part of a Maildir, its files."""
    pending: list[tuple[str, tuple[str, ...], tuple[str, ...], bool]]
    parent, name = os.path.split(os.path.abspath(top))
    # A Maildir's `cur` is a part of its folder, not one of its own.
    pending = [(top, (os.path.basename(parent), name) if name == "cur" else (name,), (), False)]
    while pending:
        path, names, above, in_maildir = pending.pop()
        real = os.path.join(os.path.realpath(path), "")
        if any(folder.startswith(real) for folder in above):
            yield Skipped(path, "link that loops")
            continue
        try:
            files, folders, others = _listing(path)
        except OSError as error:
            if not above:
                raise
            yield failure(path, error)
            continue
        yield path, names, in_maildir or names[-1] == "cur", files
        yield from (Skipped(os.path.join(path, name), NOT_A_FILE) for name in others)
        is_maildir = "cur" in folders or {"new", "tmp"} <= set(folders)
        for name in reversed(folders):
            is_part = is_maildir and name in MAILDIR_PARTS
            pending.append((os.path.join(path, name), (*names, name), (*above, real), is_part))


def _listing(path: str) -> tuple[list[str], list[str], list[str]]:
    files, folders, others = [], [], []
    with os.scandir(path) as entries:
        for entry in entries:
            try:
                if entry.is_file():
                    files.append(entry.name)
                elif not entry.is_dir():
                    others.append(entry.name)
                elif entry.name not in TOOL_FOLDERS:
                    folders.append(entry.name)
            except OSError:  # A link to itself.
                others.append(entry.name)
    return sorted(files), sorted(folders), sorted(others)


def is_index(path: str, head: bytes) -> bool:
    """A table's rows start with a label too, but they do not name files."""
    lines = os.fsdecode(unpadded(head[:4096])).splitlines()[:20]
    listed = [match[2] for line in lines if (match := _INDEX_LINE.fullmatch(line))]
    folder, name = os.path.split(path)
    return len(listed) * 2 >= len(lines) and any(
        name == "index" or os.path.isfile(os.path.join(folder, file)) for file in listed
    )


def index_in(folder: str) -> str | None:
    path = os.path.join(folder, "index")
    return path if os.path.isfile(path) and is_index(path, read_head(path)) else None


def listed_in(index: str) -> Iterator[tuple[str, bool] | Skipped]:
    """The path of each file in an index, and whether it is spam."""
    folder = os.path.join(os.path.dirname(index), "")
    with open(index, encoding="utf-8", errors="surrogateescape") as lines:
        for number, line in enumerate(lines, 1):
            if match := _INDEX_LINE.fullmatch(line):
                label, path = match.groups()
                yield path if path[0] == "/" else folder + path, len(label) == len("spam")
            elif line.strip():
                yield Skipped(f"{index}:{number}", "not an index line")


def read_head(path: str) -> bytes:
    """The start of a file, which for most mail is all of it, in three system calls."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # Opening a FIFO must not hang.
    try:
        return os.read(descriptor, HEAD_BYTES)
    finally:
        os.close(descriptor)
