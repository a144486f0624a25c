"""Wrappers laid out as other filters write them."""

import re

ORIGINAL = b"Content-Type: message/rfc822; x-spam-type=original"
REPORT = (
    b"Our spam detection software suspects this incoming message, and attached the original.\r\n"
    b"Opening unsolicited commercial email may confirm your address. Questions go to the helpdesk."
)


def wrap(original, *, label=ORIGINAL, kind=b"mixed", headers=b"", report=REPORT):
    head = original.partition(b"\r\n\r\n")[0] + b"\r\n"
    copied = b"".join(re.findall(rb"(?im)^(?:from|to|subject|date|message-id):.*\n", head))
    return b"\r\n".join(
        [
            headers
            + copied.replace(b"Subject: ", b"Subject: *****SPAM***** ")
            + b"MIME-Version: 1.0",
            b'Content-Type: multipart/%b; boundary="=_wrap"\r\n' % kind,
            b"--=_wrap\r\nContent-Type: text/plain\r\n\r\n" + report,
            b"--=_wrap\r\n%b\r\n\r\n%b" % (label, original),
            b"--=_wrap--\r\n",
        ]
    )
