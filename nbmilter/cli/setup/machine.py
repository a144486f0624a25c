"""This machine's programs and ports."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Container
from pathlib import Path

from nbmilter.config.values import Address
from nbmilter.errors import SettingsError

_COMMAND_SECONDS = 120
ANSWER_SECONDS = 20


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin")


def run(program: str, *arguments: str | Path) -> str:
    """Return a command's output, or raise with its complaint."""
    try:
        done = subprocess.run(
            [find_program(program) or program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=_COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SettingsError(f"{program} did not end in {_COMMAND_SECONDS} s") from None
    if done.returncode:
        raise SettingsError(f"{program} failed: {done.stderr.strip() or done.returncode}")
    return done.stdout


def runs_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()  # sd_booted(3)


def reachable(address: Address) -> Address:
    """Return where a client on this machine finds a listener, which may be on every interface."""
    loopback = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(address.host)
    return Address(f"{loopback}:{address.port}") if loopback else address


def is_free(address: Address) -> bool:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        socket.create_server((address.host, address.port), family=family).close()
    except OSError:
        return False
    return True


def free_address(first_port: int, taken: Container[int]) -> Address:
    ports = range(first_port, first_port + 100)
    for address in (Address(f"127.0.0.1:{port}") for port in ports if port not in taken):
        if is_free(address):
            return address
    raise SettingsError(f"no port from {ports[0]} to {ports[-1]} is free on 127.0.0.1")


def await_answer(address: Address, advice: str, greeting: bytes = b"") -> None:
    """Wait until `address` takes a connection, and sends `greeting` if one is given."""
    deadline = time.monotonic() + ANSWER_SECONDS
    while True:
        try:
            with _connect(address) as connection:
                if not greeting or connection.recv(512).startswith(greeting):
                    return
                cause = "it does not greet"
        except OSError as error:
            cause = error.strerror or str(error)
        if time.monotonic() > deadline:
            raise SettingsError(f"no answer on {address} ({cause}). {advice}")
        time.sleep(0.2)


def _connect(address: Address) -> socket.socket:
    if not address.path:
        return socket.create_connection((address.host, address.port), ANSWER_SECONDS)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(ANSWER_SECONDS)
    try:
        connection.connect(address.path)
    except OSError:
        connection.close()
        raise
    return connection
