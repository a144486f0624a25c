"""Telling a user's forward from mail that was simply moved into a learn folder. No I/O here."""

from collections.abc import Collection

from nbmilter.config.imap import REPORT_BOXES
from nbmilter.mail.addresses import header_addresses, split_address
from nbmilter.mail.enclosed.forwards import is_bounce_or_digest, looks_forwarded
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.mail.wire import raw_values
from nbmilter.people.names import is_listed


def is_forward(message: bytes, user: str, folder: str, local_domains: Collection[str]) -> bool:
    """Tell whether a message in `user`'s learn folder is about other mail, and no lesson itself."""
    if is_bounce_or_digest(message):
        return False
    addressees = _addresses(message, "To", "Cc")
    # A sender can write any To, so it counts only where delivery has left no address.
    recipients = _addresses(message, "Delivered-To", "X-Original-To") or addressees
    ours = {_domain(it) for it in (*recipients, user)} | {
        it.lower().lstrip("@") for it in local_domains
    }
    senders = _addresses(message, "From", "Return-Path")
    is_from_us = bool(senders) and all(_domain(it) in ours for it in senders)
    was_sent_here = folder.upper() == "INBOX" or any(
        is_listed(it, REPORT_BOXES) and _domain(it) in ours for it in addressees
    )
    if is_from_us and was_sent_here:
        return True  # Whatever its shape: it may be pasted text, or just a question.
    was_delivered = bool(stamped_verdict(message) or raw_values(message, "Received"))
    is_from_outside = was_delivered and not is_from_us
    return (was_sent_here or not is_from_outside) and looks_forwarded(message)


def _addresses(message: bytes, *names: str) -> list[str]:
    values = (value for name in names for value in raw_values(message, name))
    return [address for value in values for address in header_addresses(value)]


def _domain(address: str) -> str:
    return split_address(address)[1]
