"""Base64 and encoded words, read as leniently as mail readers read them."""

import binascii
import re
from itertools import groupby

from nbmilter.mail.reading.charsets import TextDecoder, decode_text

__all__ = ["decode_base64", "decode_text", "decode_words"]

_WORD = r"=\?([^?\s*]{1,40}+)[^?\s]{0,20}+\?([BbQq])\?((?>[^?]++|(?<!=)\?(?!=))*+)\?="
_ENCODED_WORD = re.compile(_WORD)
_ADJOINING_WORDS = re.compile(rf"{_WORD}(?>\s*+{_WORD})*+")
_PADDING = re.compile(rb"==?")


def decode_base64(data: bytes) -> bytes:
    """Some senders pad every line, and binascii would stop at the first."""
    return b"".join(map(_decode_run, _PADDING.split(data, 4 + len(data) // 40)))


def decode_words(value: str, decoder: TextDecoder | None = None) -> str:
    """Decode a header's encoded words (RFC 2047), those that bend the rules included."""
    if "=?" not in value:
        return value
    decode = (decoder or TextDecoder()).decode

    def decode_adjoining(words: re.Match[str]) -> str:
        # Words of one charset are decoded together, because a character may be split between two.
        by_charset = groupby(_ENCODED_WORD.finditer(words[0]), lambda word: word[1].lower())
        return "".join(decode(b"".join(map(_bytes_of, run)), label) for label, run in by_charset)

    return _ADJOINING_WORDS.sub(decode_adjoining, value)


def _bytes_of(word: re.Match[str]) -> bytes:
    data = word[3].encode()
    return _decode_run(data) if word[2] in "Bb" else binascii.a2b_qp(data, header=True)


def _decode_run(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:  # One character too many for a whole byte.
        return binascii.a2b_base64(data + b"A==")
