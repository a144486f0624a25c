"""Charsets, base64 and encoded words, read as leniently as mail readers read them."""

import binascii
import codecs
import re
from functools import lru_cache
from itertools import groupby

import webencodings

MAX_BASE64_RUNS = 2000

# Mail uses these labels, but the web's standard lacks them or Python's codec for it falls short.
_MAIL_CODECS = {
    "cp850": "cp850",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "hz-gb-2312": "hz",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-kr": "iso2022_kr",
    "latin-1": "cp1252",
    "unicode-1-1-utf-7": "utf-7",
    "utf-7": "utf-7",
}
_CHARSET = re.compile(r"""(?:charset\s?=\s?["']?|=\?)([\w.:-]{1,40})""", re.IGNORECASE)
_WORD = r"=\?([^?\s*]{1,40}+)[^?\s]{0,20}+\?([BbQq])\?((?>[^?]++|(?<!=)\?(?!=))*+)\?="
_ENCODED_WORD = re.compile(_WORD)
_ADJOINING_WORDS = re.compile(rf"{_WORD}(?>\s*+{_WORD})*+")
_PADDING = re.compile(rb"==?")


def decode_text(data: bytes, charset: str) -> str:
    codec = _codec_for(charset)
    if codec.name.startswith("utf-16") and b"\0" not in data:
        codec = _codec_for("latin1")  # Of all false labels, only this one would garble ASCII.
    text = codec.decode(data, "replace")[0]
    # UTF-7 can spell half a surrogate pair, which nothing could store.
    return text.encode(errors="replace").decode() if codec.name == "utf-7" else text


def named_charset(text: str) -> str:
    found = _CHARSET.search(text)
    return found[1].lower() if found else ""


def decode_base64(data: bytes) -> bytes:
    """Some senders pad every line, and binascii would stop at the first."""
    return b"".join(map(_decode_run, _PADDING.split(data, MAX_BASE64_RUNS)))


def decode_words(value: str) -> str:
    """Decode a header's encoded words. The parser would refuse those that bend RFC 2047."""
    return _ADJOINING_WORDS.sub(_decode_adjoining, value)


def _decode_adjoining(words: re.Match[str]) -> str:
    """Words of one charset are decoded together, because a character may be split between two."""
    by_charset = groupby(_ENCODED_WORD.finditer(words[0]), lambda word: word[1].lower())
    return "".join(decode_text(b"".join(map(_bytes_of, run)), label) for label, run in by_charset)


def _bytes_of(word: re.Match[str]) -> bytes:
    data = word[3].encode()
    return _decode_run(data) if word[2] in "Bb" else binascii.a2b_qp(data, header=True)


def _decode_run(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:  # One character too many for a whole byte.
        return binascii.a2b_base64(data + b"A==")


@lru_cache(maxsize=256)
def _codec_for(charset: str) -> codecs.CodecInfo:
    """Read labels as browsers do: iso-8859-1, for one, means Windows-1252."""
    if charset in _MAIL_CODECS:
        return codecs.lookup(_MAIL_CODECS[charset])
    encoding = webencodings.lookup(charset)
    if encoding is None or encoding.name == "replacement":
        encoding = webencodings.UTF8
    codec: codecs.CodecInfo = encoding.codec_info
    return codec
