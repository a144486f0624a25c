"""systemd's plain protocols: notifications, the watchdog and inherited sockets."""

import os
import socket
import time
from contextlib import suppress

_FIRST_INHERITED = 3


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.setblocking(False)
            sender.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


def notify_reloading() -> None:
    notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")


def watchdog_seconds() -> float | None:
    """Return how often to say that we live: twice in each period, as systemd advises."""
    period = os.environ.get("WATCHDOG_USEC", "")
    is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(period) / 2e6 if period.isdigit() and is_ours else None


def inherited_sockets() -> list[tuple[str, socket.socket]]:
    """Return the sockets of socket activation, with their FileDescriptorName."""
    pid, count, names = (os.environ.pop(f"LISTEN_{key}", "") for key in ("PID", "FDS", "FDNAMES"))
    if pid != str(os.getpid()) or not count.isdigit():
        return []
    padded = [*names.split(":"), *[""] * int(count)]
    return [(padded[n], socket.socket(fileno=_FIRST_INHERITED + n)) for n in range(int(count))]
