"""Remembering a function's results, at the speed of a dict lookup and in bounded memory."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """A cache that, unlike `lru_cache`, suits `str.translate` and does no bookkeeping on a hit."""

    def __init__(self, function: Callable[[Key], Value], entries: int, longest_key: int = 0):
        self._function = function
        self._entries = entries
        self._longest_key = longest_key

    def __missing__(self, key: Key) -> Value:
        value = self._function(key)
        if not self._longest_key or len(key) <= self._longest_key:  # type: ignore[arg-type]
            if len(self) >= self._entries:
                self.clear()
            self[key] = value
        return value
