"""Which connections are served, so that no one client can shut out the rest."""

from collections import Counter
from functools import lru_cache

from nbmilter.config.doors import SmtpSettings
from nbmilter.metrics import REFUSALS
from nbmilter.smtp.peer import ip_of

_IPV6_HOST_BITS = 64


class Admission:
    """Counts one worker's connections, in all and by client."""

    def __init__(self, settings: SmtpSettings) -> None:
        self._settings = settings
        self._open: Counter[int | None] = Counter()
        self._total = 0
        self.stranger = lru_cache(maxsize=4096)(self._stranger)

    def admit(self, stranger: int | None) -> bytes | None:
        """Count a connection in, or return the greeting that refuses it."""
        settings = self._settings
        if stranger is not None and not settings.faces_internet:
            # Not 554: if port 25 was pointed here by mistake, that would bounce everyone's mail.
            limit, reply = "trusted_networks", b"421 4.7.1 This filter serves only its own Postfix"
        elif self._total >= settings.max_connections:
            limit, reply = "max_connections", b"421 4.3.2 Too many connections, try again later"
        elif stranger is not None and self._open[stranger] >= settings.max_connections_per_client:
            limit, reply = "max_connections_per_client", b"421 4.7.0 Too many connections from you"
        else:
            self._total += 1
            self._open[stranger] += 1
            return None
        REFUSALS.labels(limit).inc()
        return reply

    def release(self, stranger: int | None) -> None:
        self._total -= 1
        self._open[stranger] -= 1
        if not self._open[stranger]:
            del self._open[stranger]

    def _stranger(self, host: str) -> int | None:
        """Return the key that a client's connections are counted by, or None if it is trusted."""
        address = ip_of(host)
        if any(address in network.range for network in self._settings.trusted_networks):
            return None
        return int(address) if address.version == 4 else ~(int(address) >> _IPV6_HOST_BITS)
