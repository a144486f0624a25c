"""Finding the mail that a forward stands for: attached, in a .msg file, or in the history.

The forward itself is never returned. Learning it would teach its sender's name and signature.
"""

from itertools import islice

from nbmilter.learning.content import lesson_content_from, lesson_content_of
from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.enclosed.forwards import attached_messages, attached_outlook_files
from nbmilter.mail.enclosed.outlook import message_in_outlook_file
from nbmilter.mail.enclosed.quotes import Quote, quote_in
from nbmilter.mail.extract import Extract, extract_message, unpack
from nbmilter.store.ledger.edit import LessonContent
from nbmilter.store.received import received_by
from nbmilter.store.sql.database import Database

_MOST_CANDIDATES = 100

Original = bytes | LessonContent
"""A whole message, or what the history has kept of one."""


def originals_of(forward: bytes, database: Database, forwarder: str = "") -> list[Original]:
    """Only mail to `forwarder` is looked up in the history. The default is the forward's From."""
    wrapper = extract_message(forward)
    forwarder = forwarder or "".join(header_addresses(wrapper.sender)[:1])
    originals: list[Original] = [*attached_messages(forward)]
    files = attached_outlook_files(forward)
    for rebuilt in filter(None, map(message_in_outlook_file, files)):
        # Outlook does not keep the bytes, so only the history knows the message's identity.
        saved = extract_message(rebuilt)
        quote = Quote(saved.text, [saved.sender], [saved.subject])
        originals.append(_find(quote, wrapper, forwarder, database) or rebuilt)
    if originals or files:
        return originals
    quoted = _find(quote_in(wrapper, forwarder), wrapper, forwarder, database)
    return [quoted] if quoted else []


def content_of(original: Original) -> LessonContent:
    return lesson_content_of(original) if isinstance(original, bytes) else original


def _find(
    quote: Quote, wrapper: Extract, forwarder: str, database: Database
) -> LessonContent | None:
    if not forwarder:
        return None
    best, longest = None, 0
    received = received_by(database, forwarder, quote.names)
    for identity, packed, verdict in islice(received, _MOST_CANDIDATES):
        candidate = unpack(packed)
        # The forwarder may have been sent a copy of this very forward.
        if (candidate.sender, candidate.subject) == (wrapper.sender, wrapper.subject):
            continue
        # A reply quotes its thread, so of several matches the longest is the one forwarded.
        if (length := quote.length_quoted_of(candidate)) > longest:
            best, longest = lesson_content_from(identity, candidate, verdict), length
    return best
