import os

from nbstore.message import Message
from nbstore.sources import read

ENVELOPE = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"


def mail(subject="hello", headers="", body="Some words.\n"):
    return f"From: ann@example.org\n{headers}Subject: {subject}\n\n{body}".encode()


def mbox(*messages):
    return b"".join(ENVELOPE + message + b"\n" for message in messages)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def contents(*sources, **options):
    return [item.content for item in read(*sources, **options) if isinstance(item, Message)]


def outcomes(source, labelled=True):
    """Each item's label or reason, by its source less the part that was given."""
    return {
        item.source.removeprefix(os.fspath(source)).lstrip("/:"): (
            item.is_spam if isinstance(item, Message) else item.reason
        )
        for item in read(source, labelled=labelled)
    }
