"""Named arrays in one file that all workers map. It is replaced whole, and never changed."""

import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from nbmilter.files import replace_file

Arrays = dict[str, NDArray[Any]]

_HEADER_BYTES = 1024
_ALIGNMENT = 8


class _FileHeader(msgspec.Struct):
    version: str
    lengths: dict[str, int]


class ArrayFile:
    """Follows the file at a path. A file that is missing or damaged has only empty arrays."""

    def __init__(self, path: Path, layout: Mapping[str, DTypeLike]) -> None:
        self.path = path
        self._name = str(path)
        self._layout = {name: np.dtype(kind) for name, kind in layout.items()}
        self._empty = "", {name: np.empty(0, kind) for name, kind in self._layout.items()}
        self._content: tuple[str, Arrays] = self._empty
        self._seen: object = None

    def read(self) -> tuple[str, Arrays]:
        """Return the version that the writer gave, and the arrays."""
        try:
            status = os.stat(self._name)  # noqa: PTH116 (this runs for every message)
            if (seen := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._seen:
                self._content, self._seen = self._map(), seen
        except FileNotFoundError:
            self._content, self._seen = self._empty, None
        return self._content

    def write(self, version: str, arrays: Arrays) -> None:
        lengths = {name: len(arrays[name]) for name in self._layout}
        pieces = [msgspec.json.encode(_FileHeader(version, lengths)).ljust(_HEADER_BYTES)]
        for name, kind in self._layout.items():
            pieces.append(data := np.asarray(arrays[name], kind).tobytes())
            pieces.append(bytes(-len(data) % _ALIGNMENT))
        replace_file(self.path, b"".join(pieces))

    def _map(self) -> tuple[str, Arrays]:
        try:
            with self.path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            header = msgspec.json.decode(mapped[:_HEADER_BYTES], type=_FileHeader)
            arrays, start = {}, _HEADER_BYTES
            for name, kind in self._layout.items():
                array = arrays[name] = np.frombuffer(mapped, kind, header.lengths[name], start)
                start += array.nbytes + -array.nbytes % _ALIGNMENT
        except (ValueError, KeyError, msgspec.DecodeError):
            return self._empty
        return header.version, arrays
