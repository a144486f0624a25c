"""Telling whether a reader would take a name, or a domain, for one that they know."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from nbmilter.bayes.spelling import chunks, unmasked, without_accents, words_of
from nbmilter.config.entries import suffix_list
from nbmilter.config.rules import ProtectedPerson
from nbmilter.mail.addresses import mailbox_of, with_ascii_domain, with_unicode_domain

# What looks alike in ASCII itself, and the German spelling of umlauts.
_ALIKE = {"0": "o", "1": "l", "i": "l", "rn": "m", "vv": "w", "ae": "a", "oe": "o", "ue": "u"}
_ALIKE_PATTERN = re.compile("|".join(_ALIKE))
_STROKED_LETTER = re.compile("LATIN (?:SMALL|CAPITAL) LETTER ([A-Z]) WITH")
_TITLES = "mr mrs ms miss mx dr prof sir dame rev herr frau mme sr sra jr phd md ing dipl ceo cfo"
_LONGEST_NAME_WORDS = 6
_SHORTEST_MISTYPED = 7
"""Shorter names of unrelated domains often differ by one letter."""
_LONGEST_DOMAIN = 253


class ProtectedNames:
    """Finds people's names in a display name, in any order and any disguise."""

    def __init__(self, people: Iterable[ProtectedPerson]) -> None:
        self._titles = set(_words(_TITLES))
        self._addresses: dict[object, set[str]] = {}
        for person in people:
            mailboxes = {with_ascii_domain(mailbox_of(it)) for it in person.addresses}
            for words in _readings(person.name):
                names = self._names_among(words) or words
                keys: list[object] = [_key(names), "".join(names)]
                if len(names) > 2 and all(len(name) > 1 for name in names):
                    keys.append(_key([names[0], names[-1]]))
                for key in keys:
                    self._addresses.setdefault(key, set()).update(mailboxes)

    def addresses_for(self, display_name: str) -> set[str]:
        """Return the addresses of all the protected people whom this names."""
        keys = (key for words in _readings(display_name) for key in self._keys_in(words))
        return {address for key in keys for address in self._addresses.get(key, ())}

    def _keys_in(self, words: list[str]) -> Iterator[object]:
        names = self._names_among(words)
        # A name of one word counts only alone: "Payroll" is not in "Payroll Weekly".
        yield from ("".join(words), "".join(names))
        for start in range(len(names) - 1):
            for end in range(start + 2, min(start + _LONGEST_NAME_WORDS, len(names)) + 1):
                yield _key(names[start:end])
            if start + 2 < len(names):
                yield _key([names[start], names[start + 2]])  # Around a middle name.

    def _names_among(self, words: list[str]) -> list[str]:
        """Leave out titles and initials."""
        return [it for it in words if it not in self._titles and (len(it) > 1 or not it.isascii())]


class OwnDomains:
    """The site's domains, and what could pass for them."""

    def __init__(self, domains: Iterable[str]) -> None:
        self._domains = set(map(with_ascii_domain, domains))
        self._sites = {site for it in self._domains if (site := _site_of(it))}
        self._names = {_name_and_ending(site)[0] for site in self._sites}
        self._outlines = set(map(_outline, self._names))
        self._flattened = {site.replace(".", "-") for site in self._sites}
        self._variants = {it for site in self._sites for it in _variants(site)}

    def covers(self, domain: str) -> bool:
        domain = with_ascii_domain(domain[-_LONGEST_DOMAIN:])
        return domain in self._domains or (bool(self._sites) and _site_of(domain) in self._sites)

    def is_imitated_by(self, domain: str) -> bool:
        """The same name under another ending is no imitation: it is often the same firm."""
        domain = with_ascii_domain(domain[-_LONGEST_DOMAIN:])
        site = _site_of(domain) if self._sites else None
        if site is None or self.covers(domain):
            return False
        name, ending = _name_and_ending(site)
        if name not in self._names and _outline(name) in self._outlines:
            return True
        labels = domain.removesuffix(f".{ending}").split(".")
        starts = {"-".join(labels[:length]) for length in range(2, len(labels) + 1)}
        if not self._flattened.isdisjoint({name, *starts}):
            return True  # example-org.com, or example.org.elsewhere.net.
        spellings = (name, name.replace("-", ""), *_with_one_unknown(name, 1))
        return any((it, ending) in self._variants for it in spellings)


def _site_of(domain: str) -> str | None:
    """Return the part of a domain that someone has registered."""
    site: str | None = suffix_list(with_hosters=True).privatesuffix(domain)
    return site


def _variants(site: str) -> Iterator[tuple[str, str]]:
    """Yield the names and endings that are one slip away. `?` stands for any character."""
    name, ending = _name_and_ending(site)
    names = [name.replace("-", "")]
    if len(name) >= _SHORTEST_MISTYPED:
        names += [*_with_one_unknown(name, 0), *_with_one_unknown(name, 1)]
        names += [name[:at] + name[at + 1 :] for at in range(len(name))]
        names += [
            name[:at] + name[at + 1] + name[at] + name[at + 2 :] for at in range(len(name) - 1)
        ]
    yield from ((it, ending) for it in names)
    if ending == "com":
        yield from ((name, it) for it in ("co", "cm", "om"))


def _with_one_unknown(name: str, replacing: int) -> list[str]:
    return [f"{name[:at]}?{name[at + replacing :]}" for at in range(len(name) + 1 - replacing)]


def _name_and_ending(site: str) -> tuple[str, str]:
    name, _, ending = with_unicode_domain(site).partition(".")
    return name, with_ascii_domain(ending)


def _key(names: list[str]) -> tuple[str, ...]:
    return tuple(sorted(names))


def _readings(name: str) -> list[list[str]]:
    """A Greek or Cyrillic letter may resemble one Latin letter as a capital, and another if not."""
    return [_words(it) for it in ([name] if name.isascii() else {name, name.lower()})]


def _words(text: str) -> list[str]:
    # O'Neill is also written ONeill.
    found = chunks(text.replace("'", "").replace("\u2019", ""))
    return [outline for it in found for word in words_of(it) if (outline := _outline(word))]


def _outline(word: str) -> str:
    """Reduce a word to a form that it shares with those that look like it."""
    plain = word.lower() if word.isascii() else "".join(map(_plain_letter, word))
    return _ALIKE_PATTERN.sub(lambda it: _ALIKE[it[0]], plain)


@lru_cache(maxsize=20_000)
def _plain_letter(character: str) -> str:
    if unicodedata.combining(character):
        return ""
    with suppress(ValueError):  # Some characters have no name.
        if stroked := _STROKED_LETTER.match(unicodedata.name(character)):
            return stroked[1].lower()
    # Beside a Latin letter, any look-alike is read as Latin.
    return without_accents(unmasked(f"a{character}"))[1:]
