"""Taking the mail out of a message that forwards it as an attachment."""

from fast_mail_parser import ParseError, parse_email_tree

_MOST_ATTACHMENTS = 100


def attached_messages(message: bytes) -> list[bytes]:
    """A bounce or a digest also encloses mail, but is itself what the user means."""
    try:
        root = parse_email_tree(message, mode="lazy")
        parts = root.children if root.content_type == "multipart/mixed" else [root]
        attached = [
            part.content
            for part in parts[:_MOST_ATTACHMENTS]
            if part.content_type in ("message/rfc822", "message/global")
            or (part.filename or "").lower().endswith(".eml")
        ]
    except ParseError:
        return []
    return [content for content in attached if content]
