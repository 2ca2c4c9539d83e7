"""Gives tokens their positions, so that the rest is arithmetic on arrays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbstore.models.counts import Positions


class Vocabulary:
    """Numbers tokens from 0, in the order in which it meets them."""

    def __init__(self) -> None:
        self._positions: defaultdict[str, int] = defaultdict(count().__next__)
        self._tokens: list[str] = []
        self.position = self._positions.__getitem__

    def __len__(self) -> int:
        return len(self._positions)

    @property
    def tokens(self) -> list[str]:
        new = len(self._positions) - len(self._tokens)
        self._tokens += list(islice(reversed(self._positions), new))[::-1]
        return self._tokens

    def locate(self, tokens: Sequence[str]) -> Positions:
        return np.fromiter(map(self.position, tokens), np.int32, len(tokens))

    def spell(self, positions: NDArray[np.integer]) -> list[str]:
        return list(map(self.tokens.__getitem__, positions.tolist()))


class TokenLists(NamedTuple):
    """Several messages' tokens, each spelled once: cheap to send from a worker and to locate."""

    tokens: list[str]
    indexes: Positions
    bounds: list[int]
    numbers: Positions
    """Of the tokens. Each means the same token in all lists of one origin."""
    origin: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_text, (" ".join(self.tokens), *self[1:])

    def per_message(self, flat: Positions) -> list[Positions]:
        return [flat[start:end] for start, end in pairwise(self.bounds)]


class LargeVocabulary:
    """Numbers millions of tokens in a fifth of the memory that one dictionary would take.

    Tokens are numbered a segment at a time, and full segments are put away as UTF-8, in buckets by
    hash. `finish` merges them a bucket at a time, and corrects every array that `locate` gave out.
    """

    SEGMENT = 250_000
    BUCKETS = 16

    def __init__(self) -> None:
        self.size = 0
        self._segment = Vocabulary()
        self._buckets: list[list[tuple[bytes, Positions]]] = [[] for _ in range(self.BUCKETS)]
        self._given_out: list[Positions] = []
        self._spelled: list[bytes] = []

    def locate(self, tokens: Sequence[str], indexes: Positions | slice = slice(None)) -> Positions:
        positions = self._segment.locate(tokens)[indexes]
        positions += self.size
        self._given_out.append(positions)
        if len(self._segment) > self.SEGMENT:
            self._put_away()
        return positions

    def finish(self) -> None:
        self._put_away()
        final, self.size = np.empty(self.size, np.int32), 0
        while self._buckets:
            merged = Vocabulary()
            for text, provisional in self._buckets.pop():
                final[provisional] = merged.locate(_unjoined(text.decode())) + self.size
            self._spelled.append(" ".join(merged.tokens).encode())
            self.size += len(merged)
        while self._given_out:
            positions = self._given_out.pop()
            positions[:] = final[positions]

    def blocks(self) -> Iterator[tuple[list[str], slice]]:
        """After `finish`: all tokens, some at a time, with their range of positions."""
        end = 0
        for text in self._spelled:
            tokens = _unjoined(text.decode())
            end += len(tokens)
            yield tokens, slice(end - len(tokens), end)

    def _put_away(self) -> None:
        segment, self._segment = self._segment, Vocabulary()
        tokens = segment.tokens
        homes = np.fromiter(map(hash, tokens), np.int64, len(tokens)) % self.BUCKETS
        for home, bucket in enumerate(self._buckets):
            members = np.flatnonzero(homes == home).astype(np.int32)
            bucket.append((" ".join(segment.spell(members)).encode(), members + self.size))
        self.size += len(tokens)


def _from_text(text: str, *rest: Any) -> TokenLists:
    return TokenLists(_unjoined(text), *rest)


def _unjoined(text: str) -> list[str]:
    return text.split(" ") if text else []
