"""DNS look-ups, cached, and bounded in number and time. Any thread may ask."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import dns.exception
import dns.name
import dns.resolver

from nbmilter.config.values import Address
from nbmilter.metrics import DNS_LOOKUPS

# SPF allows ten terms that ask, of which `mx` asks again for each host (RFC 7208, 4.6.4).
MOST_LOOKUPS_A_MESSAGE = 40
_MOST_CACHED = 2000
_LARGEST_CACHED_BYTES = 8192
_LONGEST_CACHED_SECONDS = 3600
_ABSENCE_SECONDS = 60
_FAILURE_SECONDS = 5
_RESEND_SECONDS = 1.5
_EDNS_BYTES = 1232

_VALUE_OF: dict[str, Callable[[Any], Any]] = {
    "A": lambda record: record.address,
    "AAAA": lambda record: record.address,
    "MX": lambda record: (record.preference, record.exchange.to_text(True)),
    "PTR": lambda record: record.target.to_text(True),
    "TXT": lambda record: record.strings,
}


class DnsError(Exception):
    """The resolver did not say whether a record exists."""


class _CachedAnswer(NamedTuple):
    records: list[Any] | None  # None after a failure.
    expires_at: float


class Resolver:
    """Asks one resolver, or the system's. The library's cache can keep an absence for ever."""

    def __init__(self, address: Address | None) -> None:
        self._address = address
        self._cache: OrderedDict[tuple[str, str], _CachedAnswer] = OrderedDict()
        self._lock = threading.Lock()

    def records(self, name: str, kind: str, deadline: float) -> list[Any]:
        """`deadline` is by the monotonic clock. A name that cannot exist has no records."""
        key = name.lower().removesuffix("."), kind
        answer = self._cache.get(key)
        if answer is None or answer.expires_at <= time.monotonic():
            if time.monotonic() >= deadline:
                raise DnsError(f"no time was left to ask for {kind} of {name}")
            answer = self._ask(key, deadline)
        if answer.records is None:
            raise DnsError(f"no answer for {kind} of {name}")
        return list(answer.records)

    def _ask(self, key: tuple[str, str], deadline: float) -> _CachedAnswer:
        name, kind = key
        try:
            absolute = dns.name.from_text(name)
        except (dns.exception.DNSException, ValueError):
            return _CachedAnswer([], 0)
        records: list[Any] | None
        try:
            found = self._library.resolve(absolute, kind, lifetime=deadline - time.monotonic())
            records = [_VALUE_OF[kind](record) for record in found]
            seconds = min(found.expiration - time.time(), _LONGEST_CACHED_SECONDS)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            records, seconds = [], _ABSENCE_SECONDS
        except (dns.exception.DNSException, OSError):
            records, seconds = None, _FAILURE_SECONDS
        DNS_LOOKUPS.labels("failed" if records is None else "answered").inc()
        answer = _CachedAnswer(records, time.monotonic() + seconds)
        if len(repr(records)) <= _LARGEST_CACHED_BYTES:
            with self._lock:
                self._cache[key] = answer
                self._cache.move_to_end(key)
                if len(self._cache) > _MOST_CACHED:
                    self._cache.popitem(last=False)
        return answer

    @cached_property
    def _library(self) -> dns.resolver.Resolver:
        resolver = dns.resolver.Resolver(configure=self._address is None)
        if address := self._address:
            resolver.port = address.port
            resolver.nameservers = ["127.0.0.1" if address.host == "localhost" else address.host]
        resolver.timeout = _RESEND_SECONDS
        resolver.use_edns(0, payload=_EDNS_BYTES)
        return resolver


class MessageLookups:
    """The look-ups for one message, which share a deadline and an allowance."""

    def __init__(self, resolver: Resolver, deadline: float) -> None:
        self._resolver = resolver
        self._deadline = deadline
        self._answers: dict[tuple[str, str], list[Any]] = {}

    def records(self, name: str, kind: str) -> list[Any]:
        if (name, kind) not in self._answers:
            if len(self._answers) >= MOST_LOOKUPS_A_MESSAGE:
                raise DnsError(f"more than {MOST_LOOKUPS_A_MESSAGE} look-ups")
            self._answers[name, kind] = self._resolver.records(name, kind, self._deadline)
        return list(self._answers[name, kind])
