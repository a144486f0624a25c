"""Turning a message into what a lesson keeps of it."""

from nbmilter.mail.enclosed.wrappers import original_of
from nbmilter.mail.extract import Extract, extract_message, pack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.mail.subject_tag import without_subject_tag
from nbmilter.records import Verdict
from nbmilter.store.ledger.edit import LessonContent
from nbmilter.text import caption


def lesson_content_of(message: bytes, verdict: Verdict | None = None) -> LessonContent:
    """Read a message from a mailbox, out of any filter's wrapper; its stamp gives our verdict.

    With a `verdict`, it is mail that we hold, and is read just as it was judged.
    """
    return lesson_content_as_is(message if verdict else original_of(message), verdict)


def lesson_content_as_is(message: bytes, verdict: Verdict | None = None) -> LessonContent:
    message = without_subject_tag(message)
    return lesson_content_from(
        message_identity(message), extract_message(message), verdict or stamped_verdict(message)
    )


def lesson_content_from(
    identity: bytes, extract: Extract, verdict: Verdict | None = None
) -> LessonContent:
    subject = caption(extract.subject_as_sent or extract.text)
    return LessonContent(identity, caption(extract.sender), subject, pack(extract), verdict)
