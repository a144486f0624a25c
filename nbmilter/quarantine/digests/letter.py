"""Writing a digest, in text and in HTML. No text from held mail reaches its headers."""

import re
import time
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import formatdate, make_msgid
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from nbmilter.config.settings import Settings
from nbmilter.mail.stamp import DIGEST_HEADER
from nbmilter.store.held import Held
from nbmilter.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment

_LINK_START = re.compile(r":(?=//)|(?<=\bwww)\.", re.IGNORECASE)


class DigestContent(Struct):
    """What one digest says, and to whom."""

    sender: str
    to: str
    for_operator: bool
    listed: list[Held]
    total: int
    link: str | None
    link_expires_at: float


def write_digest(settings: Settings, letter: DigestContent) -> bytes:
    title = f"{letter.total:,} new message{'' if letter.total == 1 else 's'} held as spam"
    policy = SMTP if f"{letter.sender}{letter.to}".isascii() else SMTPUTF8
    message = EmailMessage(policy.clone(cte_type="7bit"))
    message["From"] = f"Spam filter <{letter.sender}>"
    message["To"] = letter.to
    message["Subject"] = f"Quarantine digest: {title}"
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=settings.own_name)
    # These keep out-of-office replies away (RFC 3834).
    message["Auto-Submitted"] = "auto-generated"
    message["X-Auto-Response-Suppress"] = "All"
    message[DIGEST_HEADER] = "operator" if letter.for_operator else "recipient"
    values = {"letter": letter, "title": title, "keep_days": f"{settings.quarantine.keep_days:g}"}
    text, html = (
        _templates().get_template(f"letter.{it}").render(values) for it in ("txt", "html")
    )
    message.set_content(text, cte="quoted-printable")
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    return message.as_bytes()


def _inert(text: str) -> str:
    """Mail readers turn what looks like a web address into a link, even in plain text."""
    return _LINK_START.sub(r"[\g<0>]", printable(text))


@cache
def _templates() -> "Environment":
    # Imported late: the daemon's maintenance process seldom has a digest to write.
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["inert"] = _inert
    environment.filters["moment"] = lambda at: time.strftime("%-d %b %H:%M", time.localtime(at))
    return environment
