"""On PYTHONPATH, this lets a test move the daemon's wall clock. See `LeapingClock`."""

import mmap
import os
import struct
import time
from pathlib import Path

with Path(os.environ["CLOCK_OFFSET_FILE"]).open("rb") as _file:
    _offset = mmap.mmap(_file.fileno(), 8, access=mmap.ACCESS_READ)
_true_time = time.time
time.time = lambda: _true_time() + struct.unpack("d", _offset)[0]
