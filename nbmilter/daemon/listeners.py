"""The listening sockets. The supervisor keeps them open, so no connection is lost on a reload."""

import errno
import socket
from contextlib import suppress
from pathlib import Path

from nbmilter.config.settings import Settings
from nbmilter.config.values import Address
from nbmilter.daemon.systemd import inherited_sockets
from nbmilter.errors import SettingsError

BACKLOG = 2048
# Like a loopback port, a socket is open to whoever can reach its directory. Lessons are not.
_SOCKET_MODES = {"imap": 0o660}
_KEYS = {"imap": "imap.push_listen"}


def wanted_addresses(settings: Settings) -> dict[str, Address]:
    addresses = {
        "smtp": settings.smtp.listen,
        "milter": settings.milter.listen,
        "metrics": settings.metrics.listen,
        "web": settings.web.listen,
        "imap": settings.imap.push_listen,
    }
    return {name: address for name, address in addresses.items() if address}


def key_of(name: str) -> str:
    return _KEYS.get(name, f"{name}.listen")


class Listeners:
    """The sockets that we have bound or systemd has passed."""

    def __init__(self) -> None:
        self._inherited = inherited_sockets()
        self._bound: dict[Address, socket.socket] = {}

    def open(self, settings: Settings) -> dict[str, socket.socket]:
        """Return a socket for each listener, binding those that are new."""
        addresses = wanted_addresses(settings)
        if len(set(addresses.values())) < len(addresses):
            listed = ", ".join(f"{key_of(name)}: {address}" for name, address in addresses.items())
            raise SettingsError(f"two listeners have the same address ({listed})")
        sockets = {name: self._socket(name, address) for name, address in addresses.items()}
        for name, inherited in self._inherited:
            if inherited not in sockets.values():
                raise SettingsError(
                    f"systemd passed the socket {name!r} ({inherited.getsockname()}), "
                    "but no listener in the settings has that name or address"
                )
        return sockets

    def keep_only(self, sockets: dict[str, socket.socket]) -> None:
        for address, bound in list(self._bound.items()):
            if bound not in sockets.values():
                del self._bound[address]
                bound.close()
                if address.path:
                    Path(address.path).unlink(missing_ok=True)

    def all(self) -> list[socket.socket]:
        return [*self._bound.values(), *(inherited for _, inherited in self._inherited)]

    def _socket(self, name: str, address: Address) -> socket.socket:
        for given_name, inherited in self._inherited:
            at = inherited.getsockname()
            if given_name == name or at == address.path or at[:2] == (address.host, address.port):
                return inherited
        if address not in self._bound:
            try:
                self._bound[address] = bind(address, _SOCKET_MODES.get(name, 0o666))
            except OSError as error:
                cause = (error.strerror or str(error)).partition(" (while")[0]
                raise SettingsError(
                    f"{key_of(name)}: cannot listen on {address}: {cause}"
                ) from None
        return self._bound[address]


def bind(address: Address, mode: int) -> socket.socket:
    if not address.path:
        family, *_, where = socket.getaddrinfo(address.host, address.port, 0, socket.SOCK_STREAM)[0]
        listener = socket.create_server(
            where, family=family, backlog=BACKLOG, dualstack_ipv6=address.host == "::"
        )
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    path = Path(address.path)
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe, suppress(ConnectionRefusedError):
            probe.connect(address.path)
            raise OSError(errno.EADDRINUSE, "Address already in use")
        path.unlink()
    listener = socket.create_server(address.path, family=socket.AF_UNIX, backlog=BACKLOG)
    path.chmod(mode)
    return listener
