"""Mail for tests, and ways to look at what became of it."""

import re

from nbmilter.cli.demo.mail import RECIPIENT, ham, spam
from nbmilter.filtering.signals.gtube import GTUBE
from nbmilter.mail.wire import to_crlf

__all__ = ["RECIPIENT", "ham", "spam"]

SENDER = "sender@example.net"
LESSONS_A_CLASS = 400
"""A trained model knows ham(n) and spam(n) for each n below this."""
UNSEEN = 1000
"""Numbers from here on give mail that no fixture has taught."""

_OUR_HEADER = re.compile(rb"(?m)^X-Spam-(?:Flag|Status|Score|Level|Checker-Version|Id):.*\n")


def message(body=b"Hello.\r\n", *, subject="A note", headers=b"", author=SENDER):
    body = body.encode().removesuffix(b"\r\n") + b"\r\n" if isinstance(body, str) else body
    return b"%bFrom: %b\r\nTo: %b\r\nSubject: %b\r\n\r\n%b" % (
        headers,
        author.encode(),
        RECIPIENT.encode(),
        subject.encode(),
        body,
    )


def gtube(body=b"", **fields):
    """A message that is spam with the score 1000, whatever the model knows."""
    return message(GTUBE.encode() + b"\r\n" + body, **{"subject": "Certain spam", **fields})


def bulk(megabytes):
    """A body of about that size."""
    return (b"x" * 98 + b"\r\n") * int(megabytes * 10_000)


def header_values(raw, name):
    head = re.split(rb"\r?\n\r?\n", raw, maxsplit=1)[0]
    found = re.findall(rb"(?im)^%b[ \t]*:(.*(?:\n[ \t].*)*)" % name.encode(), head)
    return [value.decode().strip() for value in found]


def header(raw, name):
    """Return the one value of a header, or None."""
    values = header_values(raw, name)
    assert len(values) <= 1, values
    return values[0] if values else None


def verdict_of(raw):
    return re.search(r"verdict=(\w+)", header(raw, "X-Spam-Status"))[1]


def without_stamp(raw):
    head, blank, body = raw.partition(b"\r\n\r\n")
    return _OUR_HEADER.sub(b"", head + blank[:2]) + blank[2:] + body


def on_the_wire(path):
    return to_crlf(re.sub(rb"\AFrom .*\n", b"", path.read_bytes())).removesuffix(b"\r\n") + b"\r\n"


def write_folder(folder, messages):
    folder.mkdir(parents=True)
    for number, raw in enumerate(messages):
        (folder / f"{number:06}.eml").write_bytes(raw)
    return folder
