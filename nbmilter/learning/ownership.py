"""Whose settings the shared weights follow, when processes disagree.

The daemon that started last decides, for as long as it keeps saying that it runs. No other process
refits meanwhile, so two of them cannot take turns for ever. With no daemon, any command may.
"""

import time

from nbmilter.store.ledger.state import Ledger, LedgerState

LEASE_SECONDS = 300
_RENEWED_EVERY_SECONDS = 60


def may_refit(state: LedgerState, fingerprint: str) -> bool:
    return state.daemon_fingerprint == fingerprint or _lease_age(state) > LEASE_SECONDS


def claim_weights(ledger: Ledger, fingerprint: str, *, is_starting: bool) -> None:
    """Take the lease when a daemon starts; later, only renew it or take one that has lapsed."""

    def is_needed(state: LedgerState) -> bool:
        is_old = _lease_age(state) > _RENEWED_EVERY_SECONDS
        return is_starting or (is_old and may_refit(state, fingerprint))

    if is_needed(ledger.state()):
        with ledger.transaction():
            if is_needed(state := ledger.state(lock=True)):
                state.daemon_fingerprint, state.daemon_seen_at = fingerprint, time.time()
                ledger.save_state(state)


def _lease_age(state: LedgerState) -> float:
    return abs(time.time() - state.daemon_seen_at)
