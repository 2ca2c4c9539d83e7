"""Applies a model's token rules. Mail repeats its words, so each word's tokens are remembered."""

import os
import threading
from array import array
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from nbstore.mail.excerpt import Excerpt
from nbstore.models.counts import Positions
from nbstore.models.vocabulary import TokenLists, Vocabulary

MEMORY_BYTES = 24 * 2**20
_BYTES_AN_ENTRY = 100


class Tokenizer:
    """`words_of` cuts an excerpt's fields into words, and `tokens_of` reads one word of a field."""

    _scratch: Positions

    def __init__(
        self,
        words_of: Callable[[Excerpt], Iterable[tuple[str, Iterable[Any]]]],
        tokens_of: Callable[[str, Any], Iterable[str]],
    ) -> None:
        self._words_of, self._tokens_of = words_of, tokens_of
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def __call__(self, excerpts: Iterable[Excerpt]) -> TokenLists:
        with self._lock:
            messages = list(map(self._numbers, excerpts))
            distinct = numbers = np.concatenate(messages or [np.empty(0, np.intp)])
            if len(messages) > 1:
                distinct = self._distinct(numbers)
            self._scratch[distinct] = np.arange(len(distinct))
            tokens, indexes = self._vocabulary.spell(distinct), self._scratch[numbers]
            if self._word_bytes + _BYTES_AN_ENTRY * len(self._vocabulary) > MEMORY_BYTES:
                self._forget()
        return TokenLists(tokens, indexes, [0, *accumulate(map(len, messages))])

    def _numbers(self, excerpt: Excerpt) -> Any:
        packed: list[bytes] = []
        for field, words in self._words_of(excerpt):
            if field not in self._lexicons:
                self._lexicons[field] = _Lexicon(field, self._read)
            packed += map(self._lexicons[field].__getitem__, words)
        return self._distinct(np.frombuffer(b"".join(packed), np.int32).astype(np.intp))

    def _read(self, field: str, word: Any) -> bytes:
        packed = array("i", map(self._vocabulary.position, self._tokens_of(field, word))).tobytes()
        self._word_bytes += _BYTES_AN_ENTRY + len(word) + len(packed)
        return packed

    def _distinct(self, numbers: Any) -> Any:
        """In the order of their last appearance, which other messages have no part in."""
        if len(self._scratch) < len(self._vocabulary):
            self._scratch = np.empty(2 * len(self._vocabulary), np.int32)
        places = np.arange(len(numbers), dtype=np.int32)
        self._scratch[numbers] = places
        return numbers[self._scratch[numbers] == places]

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._vocabulary = Vocabulary()
        self._lexicons: dict[str, _Lexicon] = {}
        self._scratch = np.empty(0, np.int32)
        self._word_bytes = 0


class _Lexicon(dict[Any, bytes]):
    """For each word of one field, its tokens' numbers as bytes, so that one join makes an array."""

    def __init__(self, field: str, read: Callable[[str, Any], bytes]) -> None:
        self._field, self._read = field, read

    def __missing__(self, word: Any) -> bytes:
        packed = self[word] = self._read(self._field, word)
        return packed
