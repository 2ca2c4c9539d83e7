"""The peer, with its default settings and no configuration file."""

import tempfile
from pathlib import Path

from benchmarks.common import run
from nbstore import Message

HAM_CUTOFF, SPAM_CUTOFF, UNTRAINED = 0.45, 0.99, 0.52
VERDICT_STATUSES = (0, 1, 2)


class Bogofilter:
    """A new, empty word list. It reads each message from the file that is its source."""

    def __init__(self, folder: Path, program: str = "bogofilter-bdb") -> None:
        self.command = program, "-C", "-d", tempfile.mkdtemp(dir=folder)
        self._is_empty = True

    def learn(self, messages: list[Message]) -> None:
        for is_spam, option in ((False, "-n"), (True, "-s")):
            if alike := [message for message in messages if message.is_spam == is_spam]:
                run(*self.command, option, "-b", stdin=_paths(alike))
                self._is_empty = False

    def scores(self, messages: list[Message]) -> list[float]:
        if self._is_empty:
            return [UNTRAINED] * len(messages)
        output = run(*self.command, "-TT", "-b", stdin=_paths(messages), statuses=VERDICT_STATUSES)
        scores = [float(line.split()[-1]) for line in output.splitlines()]
        assert len(scores) == len(messages)
        return scores

    def online(self, messages: list[Message]) -> list[float]:
        scores = []
        for message in messages:
            scores += self.scores([message])
            self.learn([message])
        return scores


def verdict(score: float) -> str:
    return "spam" if score >= SPAM_CUTOFF else "ham" if score <= HAM_CUTOFF else "unsure"


def _paths(messages: list[Message]) -> bytes:
    return "".join(message.source + "\n" for message in messages).encode()
