"""Small pieces of text for people."""

_LONGEST_CAPTION = 200


def printable(text: str) -> str:
    """Make text from mail safe for one line of a log, a terminal or a text column."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def caption(text: str) -> str:
    """Cut a subject or a sender down to what a list can show."""
    return printable(text[:_LONGEST_CAPTION])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
