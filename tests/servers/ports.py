"""Free loopback ports, and waiting for things to happen."""

import itertools
import os
import socket
import time

# Below the kernel's ephemeral range, and in a block per process, so that nothing takes a port
# between our choosing it and a server binding it.
_BLOCK = 300
_first = 11_000 + os.getpid() % 70 * _BLOCK
_candidates = itertools.cycle(range(_first, _first + _BLOCK))


def free_port():
    for port in itertools.islice(_candidates, _BLOCK):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise RuntimeError("no free port")


def wait_for(condition, what="the condition", seconds=30):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
