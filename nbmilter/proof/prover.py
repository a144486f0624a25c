"""Whether a message comes from the domain in its From."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

from nbmilter.config.settings import Settings
from nbmilter.mail.addresses import split_address
from nbmilter.mail.domains import are_aligned
from nbmilter.metrics import PROOFS
from nbmilter.records import Envelope

if TYPE_CHECKING:
    from nbmilter.proof.resolver import Resolver

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 32


class Proof(StrEnum):
    """What DKIM and SPF say of a message's author."""

    PROVEN = "proven"
    UNPROVEN = "unproven"
    UNKNOWN = "unknown"  # DNS failed, or took too long.


class Prover:
    """Verifies authors. It has threads of its own, so that silent DNS holds up nothing else."""

    def __init__(self, settings: Settings) -> None:
        self._dns = settings.dns
        self._own_domains = settings.own_domains or ()

    def prove(self, domain: str, message: bytes, envelope: Envelope) -> Proof:
        return self._prove(domain, message, envelope, time.monotonic() + self._dns.timeout_seconds)

    async def prove_in_thread(self, domain: str, message: bytes, envelope: Envelope) -> Proof:
        """The wait for a free thread counts towards the time limit."""
        seconds = self._dns.timeout_seconds
        work = self._threads.submit(
            self._prove, domain, message, envelope, time.monotonic() + seconds
        )
        try:
            proof = await asyncio.wait_for(asyncio.wrap_future(work), seconds + 1)
        except TimeoutError:
            proof = Proof.UNKNOWN
        PROOFS.labels(proof).inc()
        return proof

    def _prove(self, domain: str, message: bytes, envelope: Envelope, deadline: float) -> Proof:
        try:
            return self._verify(domain, message, envelope, deadline)
        except Exception:
            log.exception("a sender cannot be verified")
            return Proof.UNKNOWN

    def _verify(self, domain: str, message: bytes, envelope: Envelope, deadline: float) -> Proof:
        from nbmilter.proof.permitted_hosts import is_sent_by
        from nbmilter.proof.resolver import DnsError, MessageLookups
        from nbmilter.proof.signatures import is_signed_by

        lookups = MessageLookups(self._resolver, deadline)
        methods: list[Callable[[], bool]] = [lambda: is_signed_by(domain, message, lookups)]
        # Our own record lists our own hosts, which also pass on what strangers send in our name.
        ours = self._own_domains or {split_address(to.address)[1] for to in envelope.recipients}
        if not any(are_aligned(domain, own) for own in ours):
            methods.append(lambda: is_sent_by(domain, envelope, self._dns.own_relays, lookups))
        proof = Proof.UNPROVEN
        for holds in methods:
            try:
                if holds():
                    return Proof.PROVEN
            except DnsError:
                proof = Proof.UNKNOWN
        return proof

    @cached_property
    def _resolver(self) -> "Resolver":
        from nbmilter.proof.resolver import Resolver

        return Resolver(self._dns.resolver)

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(_MOST_AT_ONCE, "proof")
