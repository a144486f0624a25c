"""The operator's own rules: points for a header, an attachment or a client network."""

import fnmatch
import ipaddress
import re
from collections.abc import Iterable, Sequence

from nbmilter.config.rules import LocalRule, listed
from nbmilter.config.values import Network
from nbmilter.filtering.signals.signal import Adjustment, AdjustmentFor, Effect, Inspection
from nbmilter.mail.reading.encodings import decode_words
from nbmilter.mail.reading.parts import MAX_FIELD_BYTES, read_parts
from nbmilter.mail.wire import header_length, named_fields

_MOST_FIELDS_OF_A_NAME = 50
_BODY_TYPES = ("text/plain", "text/html")


class LocalRules:
    """Adds up the points of the rules that a message meets. Each counts once."""

    def __init__(self, rules: Sequence[LocalRule]) -> None:
        self._rules = [_Conditions(rule, number) for number, rule in enumerate(rules, 1)]
        names = {re.escape(rule.header.encode()) for rule in rules if rule.header}
        self._header_names = b"|".join(sorted(names))

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        if not self._rules:
            return None
        headers = _read_headers(inspection.raw, self._header_names) if self._header_names else {}
        met = [rule for rule in self._rules if rule.are_met(inspection, headers)]
        if not (points := sum(rule.points for rule in met)):
            return None
        named = " and ".join(f"{rule.title} ({rule.points:+g})" for rule in met)
        adjustment = Adjustment("rule", Effect.MOVE, points, detail=f"it meets {named}")
        return lambda _: adjustment


class _Conditions:
    """A rule, compiled."""

    def __init__(self, rule: LocalRule, number: int) -> None:
        self.title = f"the rule “{rule.name}”" if rule.name else f"rule {number}"
        self.points = rule.points
        self._header = rule.header.lower()
        self._contains = list(map(_folded, listed(rule.contains)))
        self._matches = _wildcards(listed(rule.matches))
        self._names = _wildcards(listed(rule.attachment_name))
        self._types = _wildcards(listed(rule.attachment_type))
        self._networks = [Network(text).range for text in listed(rule.client)]

    def are_met(self, inspection: Inspection, headers: dict[str, list[str]]) -> bool:
        # Windows drops the dots and spaces at the end of a file's name.
        names = (_folded(name).rstrip(". ") for name in inspection.extract.filenames)
        return (
            (not self._header or any(map(self._fits, headers.get(self._header, ()))))
            and (not self._networks or self._is_from(inspection.envelope.client))
            and (not self._names or any(map(self._names.match, names)))
            and (not self._types or _has_attachment(self._types, inspection))
        )

    def _fits(self, value: str) -> bool:
        has_text = not self._contains or any(text in value for text in self._contains)
        return has_text and (not self._matches or bool(self._matches.match(value)))

    def _is_from(self, client: str) -> bool:
        try:
            address = ipaddress.ip_address(client.lower().removeprefix("ipv6:"))
        except ValueError:  # `check` has no client.
            return False
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._networks)


def _has_attachment(types: re.Pattern[str], inspection: Inspection) -> bool:
    kinds = (part.partition(" ")[0] for part in inspection.extract.parts)
    found = {kind for kind in kinds if types.match(kind) and not kind.startswith("multipart/")}
    if not found or not found.issubset(_BODY_TYPES):
        return bool(found)
    # The extract does not tell an attached page from the message's own text.
    return any(
        part.content_type in found and (part.filename or part.disposition == "attachment")
        for part in read_parts(inspection.raw).walk()
    )


def _read_headers(raw: bytes, names: bytes) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for field in named_fields(raw, header_length(raw), names):
        values = headers.setdefault(field[1].decode().lower(), [])
        if len(values) < _MOST_FIELDS_OF_A_NAME:
            text = field[2][:MAX_FIELD_BYTES].decode(errors="replace")
            values.append(_folded(decode_words(text)))
    return headers


def _wildcards(patterns: Iterable[str]) -> re.Pattern[str] | None:
    """fnmatch never goes back over a `*`, so no text makes a pattern slow. `[` is plain here."""
    translated = [fnmatch.translate(_folded(it).replace("[", "[[]")) for it in patterns]
    return re.compile("|".join(translated)) if translated else None


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
