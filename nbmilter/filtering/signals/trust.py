"""How far a signal may trust what a message says of its sender."""

from nbmilter.filtering.signals.signal import Inspection, Recipient
from nbmilter.mail.outgoing import canonical

UNPROVEN_CREDIT = 5.0
"""Enough for a newsletter near the line, and too little for plain spam in its sender's name."""


def is_sole_author(address: str, inspection: Inspection) -> bool:
    """The extract's author is quick to read, but a crafted From can make it the wrong one."""
    return canonical(inspection.sole_author() or "") == canonical(address)


def is_proven_author(address: str, inspection: Inspection) -> bool:
    return is_sole_author(address, inspection) and inspection.author_is_proven()


def is_near_the_line(inspection: Inspection, to: Recipient) -> bool:
    """Tell whether the credit for an unproven sender would be enough to pass this message."""
    return inspection.assessment.score - UNPROVEN_CREDIT < to.tag_at
