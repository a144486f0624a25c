"""Number a Chinese, Japanese or Thai text, each of whose characters is a word, by table."""

import sys
from collections.abc import Callable
from enum import IntEnum

import numpy as np

from nbmilter.bayes.spelling import stands_alone

_NUMBER = np.dtype(np.uint32)
_UTF32 = f"utf-32-{sys.byteorder[0]}e"
_SPACE = np.uint32(ord(" "))


class _Role(IntEnum):
    UNKNOWN = 0
    SILENT = 1
    WORD = 2
    IN_WORD = 3
    """It makes words with its neighbours, as a Latin letter does."""


class CharacterTable:
    """Gives what `number_chunk` would for each chunk, with no step in Python for each character.

    The text must be one that `splits_by_character`. Safe to use from several threads.
    """

    def __init__(self, number_chunk: Callable[[bytes], bytes]) -> None:
        self._number_chunk = number_chunk
        # Memory is taken only for the pages that are written to.
        self._roles = np.zeros(sys.maxunicode + 1, np.uint8)
        self._numbers = np.zeros(sys.maxunicode + 1, _NUMBER)

    def numbers(self, text: str) -> bytes:
        codes = np.frombuffer(f" {text}".encode(_UTF32), _NUMBER)
        roles = self._roles.take(codes)
        if not roles.all():
            for code in set(codes[roles == _Role.UNKNOWN.value].tolist()):
                self._learn(code)
            roles = self._roles.take(codes)
        in_word = roles == _Role.IN_WORD.value
        runs = np.where(in_word, codes, _SPACE).tobytes().decode(_UTF32).encode().split()
        of_runs = list(map(self._number_chunk, runs))
        # Each run's numbers, however many, go where its first character is.
        counts = (roles == _Role.WORD.value).astype(np.intp)
        counts[1:][in_word[1:] > in_word[:-1]] = [len(it) // _NUMBER.itemsize for it in of_runs]
        numbers = self._numbers.take(codes).repeat(counts)
        numbers[in_word.repeat(counts)] = np.frombuffer(b"".join(of_runs), _NUMBER)
        return numbers.tobytes()

    def _learn(self, code: int) -> None:
        role = _Role.IN_WORD
        if stands_alone(code):
            number = b"" if chr(code) == " " else self._number_chunk(chr(code).encode())
            self._numbers[code] = int.from_bytes(number, sys.byteorder)
            role = _Role.WORD if number else _Role.SILENT
        self._roles[code] = role  # Last, so that another thread finds the number in place.
