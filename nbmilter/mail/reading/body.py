"""Work out what a reader of the message would see."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from nbmilter.mail.reading.markup import read_html
from nbmilter.mail.reading.mime import Text

MAX_TEXT_CHARS = 10_000
MAX_HIDDEN_CHARS = 1000
MAX_LINKS = 20
MAX_HTML_PARTS = 3

_LINK_HOST = re.compile(r"://(?:[^\s/@\"'<>]{0,100}+@)?([\w.%-]{1,100})")
_SIGNATURE = re.compile(r"(?m)^[A-Za-z0-9+/]{60,76}\n(?>[A-Za-z0-9+/=]{1,76}\n)*+")


class Body(NamedTuple):
    text: str
    hidden: str
    links: list[str]


def read_body(texts: Sequence[Text]) -> Body:
    visible, hidden = [], []
    hosts: list[str] = []
    pages = 0
    for part in texts:
        hosts += _LINK_HOST.findall(part.text)
        if not part.is_html:
            visible.append(part.text)
        elif (pages := pages + 1) <= MAX_HTML_PARTS:
            shown, unseen = read_html(part.text)
            visible.append(shown)
            hidden.append(unseen)
    links = [unquote(host).lower().strip(".") for host in list(dict.fromkeys(hosts))[:MAX_LINKS]]
    return Body(
        text=_squeeze(visible, MAX_TEXT_CHARS),
        hidden=_squeeze(hidden, MAX_HIDDEN_CHARS),
        links=links,
    )


def _squeeze(texts: list[str], limit: int) -> str:
    """Join the lines that have text, so that a template's indentation uses up none of the limit."""
    text = "\n".join(texts)
    if "-----BEGIN" in text:
        text = _SIGNATURE.sub("", text)
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))[:limit]
