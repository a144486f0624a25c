"""Turning a message into what a lesson keeps of it."""

from nbmilter.mail.extract import Extract, extract_message, pack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.records import Verdict
from nbmilter.store.ledger.edit import LessonContent
from nbmilter.text import caption


def lesson_content_of(message: bytes, verdict: Verdict | None = None) -> LessonContent:
    """`verdict` is what we said about it; by default, what its own stamp records."""
    return lesson_content_from(
        message_identity(message), extract_message(message), verdict or stamped_verdict(message)
    )


def lesson_content_from(
    identity: bytes, extract: Extract, verdict: Verdict | None = None
) -> LessonContent:
    subject = caption(extract.subject or extract.text)
    return LessonContent(identity, caption(extract.sender), subject, pack(extract), verdict)
