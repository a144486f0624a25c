"""Before Python 3.11.5, and so on Debian 12, `(?:…)*+` can end in the middle of a failed round.

`(?>…)*+` means the same, and is right in every version.
"""

import re

from tests.servers.daemon import CHECKOUT

_TOKEN = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])+\]|\(\?>|\(|\)(?:[*+?]\+)?")


def unsafe_groups(line):
    """Yield where each group opens that is repeated possessively, but is not atomic."""
    opened = []
    for token in _TOKEN.finditer(line):
        if token[0][0] == "(":
            opened.append(token)
        elif token[0][0] == ")" and opened:
            start = opened.pop()
            if token[0].endswith("+") and start[0] == "(":
                yield start.start()


def test_every_possessive_group_is_atomic():
    assert list(unsafe_groups(r"a(?:[(]\)(?>b)*+)*+")) == [1]
    for source in (CHECKOUT / "nbmilter").rglob("*.py"):
        for line in source.read_text().splitlines():
            assert not list(unsafe_groups(line)), f"{source}: {line}"
