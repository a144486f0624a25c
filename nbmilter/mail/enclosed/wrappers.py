"""Taking the original out of the report in which another filter has wrapped it.

This is for mail found in a mailbox. Mail that is arriving or held is never unwrapped, because any
sender can write such a report. For the same reason, anything in doubt is left whole.
"""

from nbmilter.mail.reading.parts import Part, read_parts
from nbmilter.mail.wire import header_length, raw_values

_MARKS = (b"x-spam-type", b"spam-notification", b"before SpamAssassin")
_LONGEST_REPORT_BYTES = 1 << 16
_COPIED_HEADERS = ("From", "Subject", "Message-ID")


def original_of(message: bytes) -> bytes:
    """Return the message that a filter wrapped, or else `message` itself.

    Only one layer comes off. What the filter was given is what the sender wrote.
    """
    if not any(message.find(mark, 0, _LONGEST_REPORT_BYTES) >= 0 for mark in _MARKS):
        return message
    enclosure = _enclosure_in(read_parts(message))
    if enclosure is None or _came_like_this(message):
        return message
    original = enclosure.decoded()
    return original if original.strip() and _has_headers_of(message, original) else message


def _enclosure_in(wrapper: Part) -> Part | None:
    """A wrapper has a plain report and the original, and no other part."""
    if len(wrapper.children) != 2 or wrapper.children[0].content_type != "text/plain":
        return None
    enclosure = wrapper.children[1]
    is_marked = (
        # SpamAssassin's report_safe 1 and 2, and Amavis's defanging.
        enclosure.parameters.get("x-spam-type") == "original"
        # SpamAssassin before it had that parameter.
        or enclosure.header("Content-Description") == "original message before SpamAssassin"
        # MailScanner's "attachment" action.
        or (wrapper.parameters.get("report-type") == "spam-notification" and enclosure.is_message)
    )
    return enclosure if is_marked else None


def _came_like_this(wrapper: bytes) -> bool:
    """Tell whether the filters' headers on the outside show that it was not wrapped here."""
    statuses = [value.strip() for value in raw_values(wrapper, "X-Spam-Status")]
    if any(" verdict=" in status for status in statuses):
        return True  # Our own stamp: it reached us in this form, and so will the next like it.
    if raw_values(wrapper, "X-Amavis-Modified"):
        return False  # Amavis also wraps mail that is not spam, for a banned attachment.
    if any(status.startswith("No") for status in statuses):
        return True
    # While we only observe, the old filter runs before us. If it wrapped this, it flagged it too.
    is_mailscanner = b"-MailScanner-SpamCheck:" in wrapper[: header_length(wrapper)]
    is_flagged = statuses or raw_values(wrapper, "X-Spam-Flag") or is_mailscanner
    return bool(raw_values(wrapper, "X-Nbmilter-Observed")) and not is_flagged


def _has_headers_of(wrapper: bytes, original: bytes) -> bool:
    """Filters copy these to the outside, and at most add a tag.

    So nobody can have another's mail taught as spam by enclosing it in their own.
    """
    for name in _COPIED_HEADERS:
        inside, outside = (
            ["".join(value.split()) for value in raw_values(it, name)] for it in (original, wrapper)
        )
        if inside and not any(value in "".join(outside) for value in inside):
            return False
    return True
