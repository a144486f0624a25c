"""What our own hosts found out about a sender: Authentication-Results, RFC 8601."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

from msgspec import Struct

from nbmilter.mail.domains import are_aligned
from nbmilter.mail.wire import header_length

# Comments and quoted strings repeat what the sender wrote, so they may hold anything.
_TOKEN = re.compile(r'"(?>[^"\\]|\\.)*+"?|\\.|[()]|[^"()\\]+', re.DOTALL)
_PAIR = re.compile(r"(?<!\S)([\w./-]++)\s*+=\s*+(\S*+)")
# With SoftwareHeader set, OpenDKIM and OpenDMARC also write a header that names them.
_MILTERS_FIELD = re.compile(
    rb"\n(?:(Authentication-Results)|DKIM-Filter|DMARC-Filter)[ \t]*:([^\n]*(?>\n[ \t][^\n]*)*+)",
    re.IGNORECASE,
)
_COMMENT = r"(?: \([\w ;,-]{1,80}\))?"
_PROPERTY = r' header\.[disab]=(?:[\w@+/-]{1,80}(?:\.[\w@+/-]{1,80}){0,10}|"[\w@+/.=-]{1,200}")'
_REASON = r'(?: reason="[\w ,:-]{1,80}")?'
_DKIM_CLAUSE = rf"; dkim(?:-atps|-adsp)?=[a-z]+{_REASON}{_COMMENT}(?:{_PROPERTY}){{0,5}}"
_DKIM_HEADER = re.compile(rf"[\w.-]+(?:{_DKIM_CLAUSE}){{1,6}}", re.ASCII)
# OpenDKIM's parser gives up at 512 tokens, and each dot makes two.
_MOST_DOTS = 100
_LONGEST_DKIM_HEADER = 2000
_LONGEST_HEADER = 8000
_MOST_HEADERS = 12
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


def is_authenticated(domain: str, message: bytes, trusted_ids: Collection[str]) -> bool:
    """Tell whether our own hosts recorded a pass for a domain aligned with `domain`."""
    return any(
        result.outcome == "pass" and are_aligned(domain, result.domain)
        for result in _own_results(message, trusted_ids)
    )


def _own_results(message: bytes, trusted_ids: Collection[str]) -> list[AuthenticationResult]:
    """Return the results of the topmost trusted header, and of a verifier's header under it.

    Position alone cannot tell our headers from the sender's: a milter is not shown Postfix's
    Received line, so they touch. What can is that the DKIM verifier runs first, and removes the
    DKIM results that arrive under our name (RFC 8601, 5). So a DKIM result is ours, with the
    headers that touch it from above, and anything below it may be forged.
    """
    values = _first_trusted_run(message, trusted_ids)
    headers = trusted_results(values, trusted_ids)
    if not headers:
        return []
    topmost = headers[0]
    # A DMARC failure has already weighed the results below it.
    if not any(it.method == "dmarc" and it.outcome != "fail" for it in topmost):
        return topmost
    found: list[AuthenticationResult] = []
    for value, results in zip(values, headers, strict=True):
        methods = {it.method for it in results}
        if any(it.method in methods for it in found):  # We check by each method once.
            break
        found += results
        if "dkim" in methods:
            return found if _is_verifiers_form(value) else topmost
    return topmost


def _is_verifiers_form(value: str) -> bool:
    """OpenDKIM leaves in place a forged header that it cannot parse, so we must not read one."""
    is_short = len(value) <= _LONGEST_DKIM_HEADER and value.count(".") <= _MOST_DOTS
    return is_short and bool(_DKIM_HEADER.fullmatch(re.sub(r"[ \t\r\n]+", " ", value).strip(" ")))


def _first_trusted_run(message: bytes, trusted_ids: Collection[str]) -> list[str]:
    """Return the topmost trusted header, and the trusted ones that follow it without a gap."""
    run: list[str] = []
    end = 0
    fields = _MILTERS_FIELD.finditer(b"\n" + message[: header_length(message)])
    for field in islice(fields, _MOST_HEADERS):
        # Skipping an overlong header would promote the one below it, which may be the sender's.
        if len(field[2]) > _LONGEST_HEADER or (run and field.start() != end):
            break
        end = field.end()
        value = field[2].decode(errors="replace")
        if field[1] and trusted_results([value], trusted_ids):
            run.append(value)
        elif field[1] and run:
            break
    return run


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
