"""Turning a message into what a lesson keeps of it."""

from nbmilter.mail.extract import Extract, extract_message, pack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.records import Verdict
from nbmilter.store.ledger_edit import Material
from nbmilter.text import printable

_LONGEST_CAPTION = 200


def caption(text: str) -> str:
    """Cut a subject or a sender down to what a list can show."""
    return printable(text[:_LONGEST_CAPTION])


def material_of(message: bytes, verdict: Verdict | None = None) -> Material:
    """`verdict` is what we said about it; by default, what its own stamp records."""
    return material_from(
        message_identity(message), extract_message(message), verdict or stamped_verdict(message)
    )


def material_from(identity: bytes, extract: Extract, verdict: Verdict | None = None) -> Material:
    subject = caption(extract.subject or extract.text)
    return Material(identity, caption(extract.sender), subject, pack(extract), verdict)
