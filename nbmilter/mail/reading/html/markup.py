"""Turn HTML into the text that a reader sees, the text that is kept from them, and links."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from nbmilter.mail.reading.html.hiding import Hiding
from nbmilter.mail.reading.html.layout import laid_out
from nbmilter.mail.reading.html.limits import ParserLimits
from nbmilter.mail.reading.lengths import MAX_TEXT_CHARS
from nbmilter.mail.reading.links import MAX_ADDRESSES, Links

MAX_LABEL_CHARS = 200
MAX_SCRIPT_CHARS = 20_000
MAX_SPACER_CHARS = 50_000
# With events, each nested <selectedcontent> would double the document.
_OPTIONS = LexborDocumentOptions.WO_EVENTS

# Only blocks end a word: "vi<b></b>agra" reads as one. They are known by their first letters,
# spelled out in both cases because that is twice as fast as ignoring case.
_BREAK = re.compile(
    rb"<(?<!\s<)(?=[Tt][DdEeHhSs]|[Ll][Ii]|/[Tt][Aa]|/[OoUu][Ll]|/?+(?:[Bb][RrLlUu]|[Pp][\s>Rr]"
    rb"|[Dd][IiDdTt]|[Hh][1-6RrEe]|[Cc][EeAa]|[Aa][DdRrSs]|[Ff](?:[Ii]|[Oo][OoRr])|[Mm][Aa][Ii]"
    rb"|[Nn][Aa]|[Oo][Pp]|[Ss][Ee]))"
)
_TAG = re.compile(rb"<[^<>]*+>?")
_UNREAD = ("title", "script", "style")
# Newsletters pad their preview text with hundreds of invisible characters, each set apart.
_INVISIBLE = "[\u00ad\u034f\u200b-\u200f\u2060\u2800\u3164\ufeff]"
_SPACERS = re.compile(rf"{_INVISIBLE}(?>\s{{1,8}}+{_INVISIBLE}{{1,8}}+){{2,}}+")
_INVISIBLE_RUN = re.compile(f"{_INVISIBLE}{_INVISIBLE}{{9,}}+")
_ANY_INVISIBLE = re.compile(f"{_INVISIBLE}++")
_ADDRESS_ATTRIBUTES = ("href", "xlink:href", "src", "action")
# Each selector costs a walk through the page, so only those of tags that it has are used.
_OTHER_LINKS = {
    tag.encode(): tag
    for tag in [
        "area",
        "base",
        "embed",
        "form",
        "frame",
        "iframe",
        "input",
        "link",
        "script",
        "source",
        "video",
    ]
} | {b"svg": "svg a,svg image"}
_RARE_TAGS = re.compile(rb"<(%b|style|title)" % b"|".join(_OTHER_LINKS))
_QUOTED_ADDRESS = re.compile(r"https?://[^\s\"'`]++")
_STYLE_ADDRESSES = [
    re.compile(rb"%b(?:&quot;|[\s\"'])?((?:https?:)?//[^\s\"')>]{1,500})" % start)
    for start in (rb"url[(=]", b"background=")
]
_RAW_TARGET = re.compile(rb"(?:href|src)=[\"']?([^\s\"'>]{1,500})")


class Page(NamedTuple):
    """The text of one HTML part."""

    visible: str
    hidden: str


class PageReader:
    """Reads the HTML parts of one message, within limits that they share."""

    def __init__(self, links: Links, *, keep_layout: bool = False) -> None:
        self.limits = ParserLimits()
        self._links = links
        self._hiding = Hiding()
        self._keep_layout = keep_layout

    def read(self, text: str) -> Page:
        # The parser wants bytes, and one wide character would slow every search of a string.
        markup, rest = self.limits.split(text.encode(errors="replace"))
        visible, hidden = self._read_tree(markup) if markup else ("", "")
        if rest:
            visible += self._read_without_tree(rest)
        if not visible.isascii():
            visible = _SPACERS.sub(" ", visible)
            if len(visible) > MAX_TEXT_CHARS:
                visible = _INVISIBLE_RUN.sub("", visible)
        if not hidden.isascii():
            hidden = _ANY_INVISIBLE.sub("", hidden[:MAX_SPACER_CHARS])
        return Page(visible, hidden)

    def _read_tree(self, markup: bytes) -> Page:
        lowered = markup.lower()
        spaced = markup if self._keep_layout else _BREAK.sub(b" <", markup)
        tree = LexborHTMLParser(spaced, options=_OPTIONS)
        rare_tags = set(_RARE_TAGS.findall(lowered))
        self._add_links(tree, lowered, rare_tags)
        has_sheets = b"style" in rare_tags and self.limits.kept_all_sheets
        sheets = (
            [(it.text(), it.attrs.get("media") or "") for it in tree.tags("style")]
            if has_sheets
            else []
        )
        tree.strip_tags(["head", *(tag for tag in _UNREAD if tag.encode() in rare_tags)])
        hidden = self._hiding.take(tree, lowered, sheets)
        return Page(laid_out(tree) if self._keep_layout else tree.text(), " ".join(hidden))

    def _read_without_tree(self, markup: bytes) -> str:
        """Read what lies past the parser's limits. All of it counts as visible."""
        self._links.add(it.decode(errors="replace") for it in _RAW_TARGET.findall(markup))
        bare = _TAG.sub(b"", _BREAK.sub(b"\n<", markup))
        return " " + LexborHTMLParser(bare, options=_OPTIONS).text()

    def _add_links(self, tree: LexborHTMLParser, lowered: bytes, rare_tags: set[bytes]) -> None:
        """Those that can be followed come first, so that pictures cannot crowd them out."""
        anchors = (tree.tags("a") or tree.tags("x-a"))[:MAX_ADDRESSES] if b"href" in lowered else []
        addresses = [anchor.attrs.get("href") or "" for anchor in anchors]
        label_chars_left = 2 * len(lowered)  # Links inside links would be read many times.
        for anchor, address in zip(anchors, addresses, strict=True):
            if "." in (label := anchor.text()):
                self._links.compare(label.strip()[:MAX_LABEL_CHARS], address)
            if (label_chars_left := label_chars_left - len(label)) < 0:
                break
        if b"script" in rare_tags:
            scripts = " ".join(script.text() for script in tree.tags("script"))
            addresses += _QUOTED_ADDRESS.findall(scripts, 0, MAX_SCRIPT_CHARS)
        if selectors := [_OTHER_LINKS[tag] for tag in rare_tags if tag in _OTHER_LINKS]:
            for element in tree.css(",".join(selectors))[:MAX_ADDRESSES]:
                addresses += filter(None, map(element.attributes.get, _ADDRESS_ATTRIBUTES))
        if b"<img" in lowered:
            addresses += [it.attrs.get("src") or "" for it in tree.tags("img")[:MAX_ADDRESSES]]
        for pattern in _STYLE_ADDRESSES:
            addresses += [it.decode(errors="replace") for it in pattern.findall(lowered)]
        self._links.add(addresses)
