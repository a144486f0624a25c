"""A page as plain text for a person, with its paragraphs, line breaks and table rows."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_PARAGRAPHS = frozenset(
    ["blockquote", "dl", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "ol", "p", "pre", "ul"]
)
_LINES = frozenset(
    [
        "address",
        "article",
        "aside",
        "caption",
        "center",
        "dd",
        "details",
        "div",
        "dt",
        "fieldset",
        "figcaption",
        "figure",
        "footer",
        "form",
        "header",
        "legend",
        "li",
        "main",
        "nav",
        "option",
        "section",
        "summary",
        "table",
        "text",
        "textarea",
        "tr",
    ]
)
_CELLS = ("td", "th")
_SPACES = re.compile(r"\s++")


class _Lines:
    """Text being set. A gap is written only once there is something on both sides of it."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.line_ends = 0
        self.gap = ""
        self.bullet = ""

    def write(self, text: str) -> None:
        if words := text.strip():
            gap = self.gap or " " * text[0].isspace()
            self.pieces += ["\n" * min(self.line_ends, 2) or gap, self.bullet, words]
            self.line_ends, self.gap, self.bullet = 0, "", ""
        self.gap = self.gap or " " * text[-1:].isspace()

    def pass_edge_of(self, tag: str) -> None:
        if tag in _CELLS:
            self.gap = " | "
        elif tag in _PARAGRAPHS or tag in _LINES:
            self.line_ends = max(self.line_ends, 2 if tag in _PARAGRAPHS else 1)


def laid_out(tree: LexborHTMLParser) -> str:
    lines = _Lines()
    # A tag stands for the end of its element.
    waiting: list[LexborNode | str] = [tree.root] if tree.root else []
    open_pre = 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            lines.pass_edge_of(node)
            open_pre -= node == "pre"
        elif node.is_text_node and open_pre:
            lines.write(node.text())
            lines.line_ends += node.text()[len(node.text().rstrip()) :].count("\n")
        elif node.is_text_node:
            lines.write(_SPACES.sub(" ", node.text()))
        elif node.is_element_node and (tag := node.tag) and tag != "iframe":  # It holds raw markup.
            # Word wraps each cell's text in a paragraph, which does not end the row.
            is_whole_cell = tag in ("p", "div") and _is_alone_in_cell(node)
            tag = "span" if is_whole_cell else tag
            lines.pass_edge_of(tag)
            lines.line_ends += tag == "br"
            lines.bullet = "• " if tag == "li" else lines.bullet
            open_pre += tag == "pre"
            waiting += [tag, *reversed([*node.iter(include_text=True)])]
    return "".join(lines.pieces[1:])


def _is_alone_in_cell(element: LexborNode) -> bool:
    if element.parent is None or element.parent.tag not in _CELLS:
        return False
    before, after = element.prev, element.next
    before = before.prev if before is not None and before.is_empty_text_node else before
    after = after.next if after is not None and after.is_empty_text_node else after
    return before is None and after is None
