"""Small pieces of text for people."""


def printable(text: str) -> str:
    """Make text from mail safe for one line of a log, a terminal or a text column."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
