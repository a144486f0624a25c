"""Where each process keeps its metrics. `share_metrics` must run before the client loads."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

_writer = "supervisor"


@contextmanager
def share_metrics() -> Iterator[None]:
    # Not in the state directory: writing to a mapped file on a full disk would kill the process.
    parent = os.environ.get("RUNTIME_DIRECTORY", "").partition(":")[0] or None
    with tempfile.TemporaryDirectory(prefix="nbmilter-metrics-", dir=parent) as directory:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = directory
        from prometheus_client import values

        # Files are named by role and number, not by pid, so that a replacement carries on the
        # counts of the dead and the directory does not grow.
        values.ValueClass = values.MultiProcessValue(lambda: _writer)  # type: ignore[no-untyped-call]
        yield


def write_as(name: str) -> None:
    global _writer
    _writer = name
