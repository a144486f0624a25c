"""Reading a file block by block, unpacked if it is compressed, as Dovecot can store mail."""

import bz2
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import zstandard

from nbmilter.errors import InputError

OPENING_BYTES = 1 << 16
BLOCK_BYTES = 1 << 20
# A few packed bytes can stand for very many, so only this many are unpacked at a time.
_PACKED_BYTES_AT_ONCE = 256
_UNPACKERS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(wbits=31),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
}
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ)|(?P<zstd>\x28\xb5\x2f\xfd)"
)


def read_blocks(name: str, file: BinaryIO) -> tuple[bytes, Iterator[bytes]]:
    """Return the content's opening, which is enough to tell its format, and the rest in blocks."""
    opening = _take(iter(lambda: file.read(OPENING_BYTES), b""))
    rest = iter(lambda: file.read(BLOCK_BYTES), b"") if len(opening) >= OPENING_BYTES else iter(())
    if (magic := _MAGIC.match(opening)) and magic.lastgroup:
        rest = _unpack(name, magic.lastgroup, chain([opening], rest))
        return _take(rest), iter(lambda: _take(rest), b"")
    return opening, rest


def _take(pieces: Iterator[bytes]) -> bytes:
    taken, size = [], 0
    while size < OPENING_BYTES and (piece := next(pieces, None)) is not None:
        taken.append(piece)
        size += len(piece)
    return b"".join(taken)


def _unpack(name: str, method: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    unpacker = _UNPACKERS[method]()
    for block in blocks:
        for start in range(0, len(block), _PACKED_BYTES_AT_ONCE):
            packed = block[start : start + _PACKED_BYTES_AT_ONCE]
            while packed:
                if unpacker.eof:  # Appending to a compressed mbox adds another stream.
                    unpacker = _UNPACKERS[method]()
                try:
                    yield unpacker.decompress(packed)
                except (zlib.error, lzma.LZMAError, zstandard.ZstdError, OSError) as error:
                    raise InputError(f"{name}: its {method} data is damaged: {error}") from None
                packed = unpacker.unused_data if unpacker.eof else b""
    if not unpacker.eof:
        raise InputError(f"{name}: its {method} data is cut short")
