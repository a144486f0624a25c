"""Work out what a reader of the message would see."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from nbmilter.mail.mime import Mime

MAX_TEXT_CHARS = 20_000
MAX_SOURCE_CHARS = 3000
MAX_LINKS = 50

_LINK_HOST = re.compile(r"://(?:[^\s/@\"'<>]{0,100}@)?([\w.%-]{1,100})")


class Body(NamedTuple):
    text: str
    hidden: str
    links: list[str]
    source: str


def read_body(mime: Mime) -> Body:
    texts = list(mime.plain)
    for markup in mime.html:
        tree = LexborHTMLParser(markup)
        tree.strip_tags(["script", "style"])
        texts.append(tree.text(separator=" "))
    written = "\n".join(mime.html + mime.plain)
    links = list(dict.fromkeys(map(str.lower, _LINK_HOST.findall(written))))
    return Body(
        text="\n".join(texts)[:MAX_TEXT_CHARS],
        hidden="",
        links=links[:MAX_LINKS],
        source=mime.content[:MAX_SOURCE_CHARS].decode("latin-1"),
    )
