"""What our own hosts found out about a sender: Authentication-Results, RFC 8601."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

# Comments and quoted strings repeat what the sender wrote, so they may hold anything.
_TOKEN = re.compile(r'"(?>[^"\\]|\\.)*+"?|\\.|[()]|[^"()\\]+', re.DOTALL)
_PAIR = re.compile(r"(?<!\S)([\w./-]++)\s*+=\s*+(\S*+)")
_DOMAIN_PROPERTIES = {
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
    "dmarc": ("header.from",),
}


class AuthenticationResult(Struct, frozen=True):
    """One method's outcome in an Authentication-Results header."""

    method: str
    outcome: str
    domain: str  # The one that the method checked, if the header names it.


def trusted_results(
    values: Sequence[str], trusted_ids: Collection[str]
) -> list[list[AuthenticationResult]]:
    """Parse the headers that name a trusted host, topmost first."""
    trusted = {name.lower() for name in trusted_ids}
    parsed = []
    for value in values:
        host, *clauses = _bare(value).lower().split(";")
        if host.split()[:1] and host.split()[0] in trusted:
            pairs = (_PAIR.findall(clause) for clause in clauses)
            parsed.append([_result(found) for found in pairs if found])
    return parsed


def is_authenticated(domain: str, values: Sequence[str], trusted_ids: Collection[str]) -> bool:
    """Tell whether the topmost trusted header has a pass for `domain`, its parent or its child."""
    return any(
        result.outcome == "pass"
        and "." in result.domain
        and (f".{domain}".endswith(f".{result.domain}") or result.domain.endswith(f".{domain}"))
        for results in trusted_results(values, trusted_ids)[:1]
        for result in results
    )


def _result(pairs: list[tuple[str, str]]) -> AuthenticationResult:
    method, outcome = pairs[0][0].partition("/")[0], pairs[0][1]
    properties = dict(reversed(pairs[1:]))
    named = (properties[name] for name in _DOMAIN_PROPERTIES.get(method, ()) if name in properties)
    return AuthenticationResult(method, outcome, next(named, "").rpartition("@")[2])


def _bare(value: str) -> str:
    """Drop the comments, and disarm the quoted strings."""
    kept, depth = [], 0
    for token in _TOKEN.findall(value):
        if token in "()":
            depth = depth + 1 if token == "(" else max(depth - 1, 0)
            kept.append(" ")
        elif depth == 0:
            kept.append(re.sub(r"[\s;=]", "_", token.strip('"')) if token[0] in '"\\' else token)
    return "".join(kept)
