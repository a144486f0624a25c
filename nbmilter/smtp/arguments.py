"""The arguments of SMTP commands. We find their parts, and leave judging them to the next hop."""

import re
from collections.abc import Iterable, Iterator

from nbmilter.mail.addresses import envelope_path
from nbmilter.records import EnvelopePath

_IN_BRACKETS = rb'"(?>[^"\\]|\\.)*+"|\\.|[^"<>\\]'
# Postfix also takes <Name <address>>.
_PATH = re.compile(
    rb"(FROM|TO) *: *(<(?>%b|<(?>%b)*+>)*+>|[^ <]++)(.*)" % (_IN_BRACKETS, _IN_BRACKETS),
    re.IGNORECASE | re.DOTALL,
)
# A next hop that takes a bare CR for a line end would see a second command after it.
_CONTROL = re.compile(rb"[\x00\r\n]")
_NEEDS_ESCAPE = re.compile(rb"[^!-*,-<>-~]")
_ESCAPE = re.compile(rb"\+([0-9A-Fa-f]{2})")
_LONGEST_COMMAND = 510  # RFC 5321, 4.5.3.1.4, less the line end.


def is_clean(argument: bytes) -> bool:
    return not _CONTROL.search(argument)


def parse_path(keyword: bytes, argument: bytes) -> EnvelopePath | None:
    """Parse `FROM:<path> parameters` or `TO:<path> parameters` (RFC 5321, 4.1.2)."""
    found = _PATH.fullmatch(argument)
    if not found or found[1].upper() != keyword or not is_clean(argument):
        return None
    return envelope_path(found[2], tuple(found[3].split()))


def declared_size(path: EnvelopePath) -> int:
    for parameter in path.parameters:
        name, _, value = parameter.partition(b"=")
        if name.upper() == b"SIZE" and value.isdigit():
            return int(value[:20])
    return 0


def parse_attributes(argument: bytes) -> dict[bytes, bytes] | None:
    """Parse XFORWARD's `NAME=xtext` pairs. The values stay encoded."""
    pairs = [pair.partition(b"=") for pair in argument.split(b" ") if pair]
    if not pairs or not is_clean(argument) or not all(name and eq for name, eq, _ in pairs):
        return None
    return {name.upper(): value for name, _, value in pairs}


def attribute_commands(verb: bytes, attributes: Iterable[tuple[bytes, bytes]]) -> Iterator[bytes]:
    """Spread attributes, in order, over as few commands as SMTP's line limit allows."""
    command = verb
    for name, value in attributes:
        pair = b" %b=%b" % (name, value)
        if command != verb and len(command) + len(pair) > _LONGEST_COMMAND:
            yield command
            command = verb
        command += pair
    if command != verb:
        yield command


def to_xtext(value: bytes) -> bytes:
    """RFC 3461, 4."""
    return _NEEDS_ESCAPE.sub(lambda found: b"+%02X" % found[0][0], value)


def from_xtext(value: bytes) -> bytes:
    return _ESCAPE.sub(lambda found: bytes([int(found[1], 16)]), value)
