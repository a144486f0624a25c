"""Style sheets and style attributes, as far as they bear on whether text can be seen.

This is not tinycss2's work because that takes a tenth of a second over one newsletter's sheet.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from nbmilter.mail.reading.html.colours import COLOUR_SYNTAX
from nbmilter.mail.reading.html.effort import Effort
from nbmilter.mail.reading.html.limits import tag_of

MAX_STYLE_CHARS = 2000
MAX_SELECTOR_CHARS = 200
MAX_CLASS_CHARS = 300
IN_DOUBT = "?"
"""The value of a property that depends on the reader's screen, or that we cannot read."""

Declarations = dict[str, tuple[bool, str]]
"""For each property, whether it is important, and its value in lower case."""
Attributes = dict[str, str | None]

_READ = frozenset(
    [
        "display",
        "visibility",
        "opacity",
        "font-size",
        "color",
        "background-color",
        "background-image",
        "text-shadow",
        "overflow",
        "height",
        "max-height",
        "min-height",
        "width",
        "max-width",
        "padding",
        "position",
        "left",
        "top",
        "text-indent",
        "animation",
        "clip",
        "clip-path",
        "transform",
    ]
)
_SAME_AS = {
    "animation-name": "animation",
    "overflow-x": "overflow",
    "overflow-y": "overflow",
    "padding-top": "padding",
    "padding-bottom": "padding",
    "margin-left": "text-indent",
    "-webkit-text-fill-color": "text-shadow",
    "-webkit-text-stroke": "text-shadow",
}
_DECLARATION = re.compile(r"""([^:;]*+):?((?>[^;"'(]++|"[^"]*+"?|'[^']*+'?|\([^)]*+\)?)*+);?""")
_COMMENT = re.compile(r"/\*(?s:.*?)(?:\*/|\Z)|<!--|-->")
_FONT_SIZE = re.compile(r"(?:^|\s)(?![1-9]00\s)([\d.]++[a-z%]*+)")
_BACKGROUND_COLOUR = re.compile(rf"{COLOUR_SYNTAX}(?=(?>\s++(?:none|no-repeat|repeat))*+\Z)")
_RULE = re.compile(r"([^{}]*+)(?:\{([^{}]*+)\}|([{}])|\Z)")
_ALWAYS = re.compile(
    r"""(?ix) \s*+ (?:(?:only\s++)?(?:all|screen)\s*+)?
    (?: (?:and\s*+)? \(\s*+min-width\s*+:\s*+[01](?:px)?\s*+\)\s*+ )? (?:(?<=[\w\s)]),.*+)?"""
)
_NEVER = re.compile(r"(?i)@(?:media\s++(?:only\s++)?print\s*+\Z|(?:-\w++-)?keyframes)")
_NAME = r"(?>[\w-]++|\\.)++"
_SELECTOR_TOKEN = re.compile(
    rf"""([.#]?)({_NAME}|\*) | \[\s*+([\w-]++)\s*+(?:(\W?=)\s*+["']?([^]"']*+)["']?)?\s*+\]
    | \s*+([>+~\s])\s*+ | (\s++) | (:[:\w-]++(?:\([^)]*+\))?|.)""",
    re.VERBOSE,
)
_PSEUDO_ELEMENT = re.compile(r"::|:(?:before|after)")


class _Step(NamedTuple):
    """What a selector asks of one element: a tag, and words that attributes must have."""

    tag: str
    words: list[tuple[str, str]]
    is_child: bool

    def matches(self, element: LexborNode) -> bool:
        if self.tag and tag_of(element) != self.tag:
            return False
        attributes = element.attrs
        return all(
            name in attributes
            and (not word or word in (attributes[name] or "")[:MAX_CLASS_CHARS].split())
            for name, word in self.words
        )


class _Selector(NamedTuple):
    steps: list[_Step]
    specificity: tuple[int, int, int]
    is_exact: bool
    """False if it asks for more than the steps do, such as :hover."""


class _Rule(NamedTuple):
    specificity: tuple[int, int, int]
    order: int
    steps: list[_Step]
    is_decided_by_key: bool
    block: str
    is_unconditional: bool


class Sheet:
    """A page's style rules, filed under the class, id or tag that they apply to."""

    def __init__(self) -> None:
        self._count = 0
        self.rules: dict[str, list[_Rule]] = defaultdict(list)

    def add(self, text: str, media: str, may_apply: Callable[[str], bool], effort: Effort) -> None:
        """Take a <style> element. Selectors that `may_apply` refuses are not even parsed."""
        if _NEVER.match(f"@media {media}"):
            return
        for selectors, block, is_unconditional in self._rules_in(text, effort):
            is_unconditional = is_unconditional and bool(_ALWAYS.fullmatch(media))
            for written in selectors.split(","):
                effort.spend(1)
                if len(written) > MAX_SELECTOR_CHARS or not may_apply(written):
                    continue
                effort.spend(2 + len(written) // 4)
                if selector := _parse_selector(written.strip()):
                    self._count += 1
                    steps, specificity, is_exact = selector
                    key, always = _key_of(steps[-1]), is_unconditional and is_exact
                    rule = _Rule(
                        specificity, self._count, steps, key == written.strip(), block, always
                    )
                    self.rules[key].append(rule)

    def matching(
        self, element: LexborNode, tag: str, attributes: Attributes, effort: Effort
    ) -> list[tuple[str, bool]]:
        """Return each rule's block and whether it always applies, the weakest rule first."""
        if not self.rules:
            return []
        rules = [*self.rules.get("", ()), *self.rules.get(tag, ())]
        if "id" in attributes:
            rules += self.rules.get(f"#{attributes['id']}", ())
        for name in (attributes.get("class") or "")[:MAX_CLASS_CHARS].split():
            effort.spend(1)
            rules += self.rules.get(f".{name}", ())
        if not rules:
            return []
        effort.spend(len(rules))
        return [
            (rule.block, rule.is_unconditional)
            for rule in sorted(rules)
            if rule.is_decided_by_key or self._matches(rule.steps, element, effort)
        ]

    def _matches(self, steps: list[_Step], element: LexborNode, effort: Effort) -> bool:
        node: LexborNode | None = element
        must_match = True
        for step in reversed(steps):
            while node is not None and node.is_element_node:
                effort.spend(1 + 3 * len(step.words))
                if step.matches(node):
                    break
                node = None if must_match else node.parent
            else:
                return False
            node, must_match = node.parent, step.is_child
        return True

    def _rules_in(self, text: str, effort: Effort) -> Iterator[tuple[str, str, bool]]:
        # For each open at-rule: whether it always holds, or None if it never does.
        holds: list[bool | None] = [True]
        for found in _RULE.finditer(_COMMENT.sub("", text)):
            effort.spend(1)
            head, block, brace = found.groups()
            head = head.rpartition(";")[2].strip()
            if brace == "{":
                is_always = head[:6].lower() == "@media" and bool(_ALWAYS.fullmatch(head[6:]))
                is_never = holds[-1] is None or _NEVER.match(head)
                holds.append(None if is_never else holds[-1] and is_always)
            elif brace and len(holds) > 1:
                holds.pop()
            elif block and holds[-1] is not None and not head.startswith("@"):
                yield head, block[: MAX_STYLE_CHARS + 1].lower(), holds[-1]


def read_declarations(block: str) -> Declarations:
    if len(block) > MAX_STYLE_CHARS or "\\" in block:  # An escape could disguise any name.
        return dict.fromkeys(_READ, (True, IN_DOUBT))
    declared: Declarations = {}
    for name, written in _DECLARATION.findall(_COMMENT.sub("", block) if "/*" in block else block):
        name = name.strip()
        if name not in _READ and name not in _SAME_AS and name not in ("font", "background"):
            continue
        value, _, priority = written.partition("!")
        is_important = priority.strip() == "important"
        if is_important or not priority:
            for longhand, setting in _longhands(name, value.strip()):
                if is_important or not declared.get(longhand, (False,))[0]:
                    declared[longhand] = is_important, setting
    return declared


def _longhands(name: str, value: str) -> list[tuple[str, str]]:
    if name == "font":
        size = _FONT_SIZE.search(value)
        return [("font-size", size[1] if size else IN_DOUBT)]
    if name == "background":
        colour = _BACKGROUND_COLOUR.match(value)
        return [
            ("background-color", colour[0] if colour else IN_DOUBT),
            ("background-image", "none"),
        ]
    return [(_SAME_AS.get(name, name), value)]


@lru_cache(maxsize=1024)
def _parse_selector(written: str) -> _Selector | None:
    if not written or _PSEUDO_ELEMENT.search(written):
        return None
    steps, is_exact = [_Step("", [], False)], True
    for sign, name, attribute, test, value, joint, space, other in _SELECTOR_TOKEN.findall(written):
        name = name.replace("\\", "")
        if sign:
            steps[-1].words.append(("class" if sign == "." else "id", name))
        elif name:
            steps[-1] = steps[-1]._replace(tag=name.strip("*").lower())
        elif attribute:
            is_word = test in ("=", "~=") and " " not in value
            steps[-1].words.append((attribute.lower(), value if is_word else ""))
            is_exact = is_exact and (is_word or not test)
        elif joint in ("+", "~"):
            steps, is_exact = [_Step("", [], False)], False
        elif joint or space:
            steps.append(_Step("", [], joint == ">"))
        elif other:
            is_exact = False
    names = [name for step in steps for name, _ in step.words]
    ids, tags = names.count("id"), sum(bool(step.tag) for step in steps)
    return _Selector(steps, (ids, len(names) - ids + (not is_exact), tags), is_exact)


def _key_of(step: _Step) -> str:
    signs = {"class": ".", "id": "#"}
    return next(
        (signs[name] + word for name, word in step.words if word and name in signs), step.tag
    )
