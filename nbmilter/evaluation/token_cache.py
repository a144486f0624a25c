"""Tokenising each message once, however often a replay scores, teaches and refits it."""

from hashlib import blake2b
from typing import Any

from msgspec import msgpack

from nbmilter.bayes.model import Model
from nbmilter.bayes.table import Tokens
from nbmilter.mail.extract import Extract

_MOST_BYTES = 512 << 20


class TokenCachingModel:
    """Stands in for a model, and remembers the tokens of the extracts that fit in memory."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._tokens: dict[bytes, Tokens] = {}
        self._bytes = 0

    def tokens(self, extract: Extract) -> Tokens:
        key = blake2b(msgpack.encode(extract), digest_size=16).digest()
        if (tokens := self._tokens.get(key)) is None:
            tokens = self._model.tokens(extract)
            if self._bytes < _MOST_BYTES:
                self._tokens[key] = tokens
                self._bytes += tokens.nbytes
        return tokens

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)
