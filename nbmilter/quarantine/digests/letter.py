"""Writing a digest or a new link, in text and in HTML. No text from held mail reaches a header."""

import re
from collections.abc import Mapping
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import formatdate, make_msgid
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from nbmilter.config.settings import Settings
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.stamp import DIGEST_HEADER
from nbmilter.quarantine.digests.links import Link
from nbmilter.records import Envelope
from nbmilter.store.held import Held
from nbmilter.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment

    from nbmilter.languages import Language

_LINK_START = re.compile(r":(?=//)|(?<=\bwww)\.", re.IGNORECASE)


class DigestContent(Struct):
    """What one digest says, and to whom."""

    to: str
    for_operator: bool
    listed: list[Held]
    total: int
    older: int  # Messages of earlier digests that are still held.
    link: Link | None


def write_digest(settings: Settings, letter: DigestContent) -> bytes:
    language = _language_of(settings, letter.to)
    title = language.ngettext(
        "%(num)s new message held as spam", "%(num)s new messages held as spam", letter.total
    )
    subject = language.gettext("Quarantine digest: %(title)s", title=title)
    kind = "operator" if letter.for_operator else "recipient"
    values = {"letter": letter, "title": title, "link": letter.link}
    return _write(settings, letter.to, subject, kind, "letter", values)


def write_link_letter(settings: Settings, link: Link) -> bytes:
    title = _language_of(settings, link.reader).gettext("Your link to your held mail")
    return _write(settings, link.reader, title, "link", "link", {"title": title, "link": link})


def envelope_for(settings: Settings, to: str, message: bytes) -> Envelope:
    utf8 = () if message.isascii() else (b"BODY=8BITMIME", b"SMTPUTF8")
    sender = envelope_path(f"<{_sender(settings)}>".encode(), utf8)
    return Envelope(sender, [envelope_path(f"<{to}>".encode())])


def postmaster(settings: Settings) -> str:
    return f"postmaster@{settings.own_name}"


def _sender(settings: Settings) -> str:
    return settings.digest.sender or postmaster(settings)


def _write(
    settings: Settings,
    to: str,
    subject: str,
    kind: str,
    template: str,
    values: Mapping[str, object],
) -> bytes:
    language, sender = _language_of(settings, to), _sender(settings)
    policy = SMTP if f"{sender}{to}".isascii() else SMTPUTF8
    message = EmailMessage(policy.clone(cte_type="7bit"))
    name = language.gettext("Spam filter")
    message["From"] = f"{name} <{sender}>"
    message["To"] = to
    message["Subject"] = subject
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=settings.own_name)
    # These keep out-of-office replies away (RFC 3834).
    message["Auto-Submitted"] = "auto-generated"
    message["X-Auto-Response-Suppress"] = "All"
    message[DIGEST_HEADER] = kind
    values = {**values, **language.template_globals(), "keep_days": settings.quarantine.keep_days}
    text, html = (
        _templates().get_template(f"{template}.{it}").render(values) for it in ("txt", "html")
    )
    message.set_content(text, cte="quoted-printable")
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    message["Content-Language"] = language.code
    return message.as_bytes()


def _inert(text: str) -> str:
    """Mail readers turn what looks like a web address into a link, even in plain text."""
    return _LINK_START.sub(r"[\g<0>]", printable(text))


def _language_of(settings: Settings, address: str) -> "Language":
    # This and Jinja are imported late: the maintenance process seldom has a digest to write.
    from nbmilter.languages import language_named

    return language_named(settings.digest.language_of(address))


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    from nbmilter.languages import zone_at

    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(inert=_inert, zone=zone_at)
    return environment
