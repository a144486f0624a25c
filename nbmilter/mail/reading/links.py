"""The hosts that a message links to, each in one spelling."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from nbmilter.mail.reading.encodings import decode_base64

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

MAX_HOSTS = 20
MAX_ADDRESSES = 500
MAX_ADDRESS_CHARS = 2000
MAX_LABELS = 50
MAX_CHARS_WITHOUT_SCHEME = 5000
MAX_WRAPPERS = 3
MAX_UNWRAPPED_CHARS = 30_000
MAX_HOST_CHARS = 100

_HOST = rf"(?>[^\s/\\?#@]{{0,200}}+@)*+([\w.%\u00ad\u200b\u3002\uff0e-]{{1,{MAX_HOST_CHARS}}})"
# Browsers take backslashes for slashes, and need neither after "http:".
_ADDRESS = re.compile(rf"(?:(?i:https?:|ftp:)[/\\]*+|(?:[\w+.-]{{0,20}}+:)?[/\\]{{2}}){_HOST}")
# This only saves time: it finds the same host in nearly every address.
_USUAL_ADDRESS = re.compile(rf"(?>https?)?+://([a-z0-9.-]{{1,{MAX_HOST_CHARS}}}+)(?=/|\Z)")
_BARE_ADDRESS = re.compile(r"((?>[\w-]++\.)++[\w-]{2,}+)\.?(?::\d++)?(?:[/?#]|\Z)")
_WITH_SCHEME = re.compile(r"://[^\s\"'<>]++")
_WITH_WWW = re.compile(r"\.(?<=[Ww]{3}\.)(?<![A-Za-z0-9/@.-]....)[\w.-]++")
# Prose links to any other host if a path follows it, or if it has one of the commonest endings.
# This is matched against the reversed text, because a search that starts at a dot is fast.
_BEFORE_PATH = "|".join(rf"(?<=/[a-z]{{{length}}}\.)" for length in range(2, 8))
_REVERSED_HOST = re.compile(
    rf"\.(?<=[a-z]{{2}}\.)(?:{_BEFORE_PATH}|(?<=[^\w@.-](?:moc|ten|gro)\.)|(?<=\s\.(?:moc|ten|gro)\.))"
    rf"([A-Za-z0-9.\u00c0-\u052f-]{{1,{MAX_HOST_CHARS}}}+)(?![@/_%\\])"
)
_ENDING = re.compile("[a-z]++")
# Chinese and Japanese prose follows a link without a space.
_PROSE_AFTER_HOST = re.compile(r"(?<=[a-z]{2})[\u2e80-\ud7af\uff00-\uffef].*+")
_NAMED_SITE = re.compile(r"(?<![\w@./-])(?:\w++://)?((?>[\w-]++\.)++[\w-]{2,}+)(?![\w@])")
_HIDES_TARGET = re.compile(r":/|%(?:3[Aa]|2[Ff5])|-3A_|aHR0c|=(?:www\.|//|(?<=domain=))|/amp/")
_TARGET = re.compile(rf"(?:(?i:https?):/++|=//|/amp/s/|domain=|=(?=www\.)){_HOST}")
_PROOFPOINT_ESCAPE = re.compile(r"-(?=[2-7][0-9A-F])")
_BASE64_TARGET = re.compile(r"aHR0c[A-Za-z0-9_-]{8,200}")  # "http" in base64.


class Links:
    """Collects the hosts of one message's links, in order, and notes links that mislead."""

    def __init__(self) -> None:
        self._hosts: dict[str, None] = {}
        self._addresses_left = MAX_ADDRESSES
        self._labels_left = MAX_LABELS
        self._unwrapped_chars_left = MAX_UNWRAPPED_CHARS
        self.pretended: list[str] = []
        """The hosts that a link's text names, where its target is on another site."""

    @property
    def hosts(self) -> list[str]:
        return list(self._hosts)[:MAX_HOSTS]

    def add(self, addresses: Iterable[str]) -> None:
        for address in dict.fromkeys(addresses):
            if len(self._hosts) >= MAX_HOSTS or not self._addresses_left:
                return
            self._addresses_left -= 1
            for host in self._hosts_of(address):
                self._hosts[host] = None

    def add_from_text(self, text: str) -> None:
        addresses = _WITH_SCHEME.findall(text) if "/" in text else []
        opening = text[:MAX_CHARS_WITHOUT_SCHEME]
        if "w." in opening or "W." in opening:
            addresses += ["//www" + rest for rest in _WITH_WWW.findall(opening)]
        for found in islice(_REVERSED_HOST.finditer(f" {opening[::-1]}"), MAX_HOSTS):
            ending = _ENDING.match(opening, len(opening) + 1 - found.start())
            name = found[1][::-1].rpartition("..")[2].lstrip(".-")
            addresses.append(f"{name}.{ending[0] if ending else ''}")
        if addresses:
            self.add([it if it.isascii() else _PROSE_AFTER_HOST.sub("", it) for it in addresses])

    def compare(self, label: str, address: str) -> None:
        """Note it if the text that stands for a link names another site."""
        if self._labels_left and (named := _NAMED_SITE.search(label)):
            self._labels_left -= 1
            host, targets = _spelled(named[1][-MAX_HOST_CHARS:]), self._hosts_of(address)
            is_new = host not in self.pretended and len(self.pretended) < MAX_HOSTS
            if targets and is_new and _is_another_site(host, targets):
                self.pretended.append(host)

    def _hosts_of(self, address: str) -> list[str]:
        address = address[:MAX_ADDRESS_CHARS].replace("\n", "").replace("\t", "").strip()
        found = _USUAL_ADDRESS.match(address) or _ADDRESS.match(address)
        if not found:
            found = _BARE_ADDRESS.match(address)
            if not found or not _is_public(_spelled(found[1][-MAX_HOST_CHARS:])):
                return []
        host = _spelled(found[1][-MAX_HOST_CHARS:])
        hosts = [host] if host else []
        if self._unwrapped_chars_left > 0 and _HIDES_TARGET.search(address, found.end()):
            self._unwrapped_chars_left -= len(address)
            hosts += filter(
                None, map(_spelled, _wrapped_hosts(address[found.end() :])[:MAX_WRAPPERS])
            )
        return hosts


def _wrapped_hosts(rest: str) -> list[str]:
    """Find the targets that a redirector or a link scanner carries in its path or query."""
    if "-3A_" in rest:  # Proofpoint writes "-" for "%" and "_" for "/".
        rest = _PROOFPOINT_ESCAPE.sub("%", rest).replace("_", "/")
    for _ in range(MAX_WRAPPERS):
        rest = unquote(rest)
    for encoded in _BASE64_TARGET.findall(rest)[:1]:
        standard = encoded.replace("-", "+").replace("_", "/")
        rest += " " + decode_base64(standard.encode()).decode("ascii", "ignore")
    return [host for host in _TARGET.findall(rest.replace("&", "/&")) if "." in host]


@lru_cache(maxsize=4096)
def _spelled(host: str) -> str:
    """Spell a host as it is looked up: in lower case and punycode, an address in dotted form."""
    host = unquote(host).lower()
    if not host.isascii():
        import idna

        with suppress(UnicodeError):
            host = idna.uts46_remap(host, std3_rules=False)
        host = ".".join(map(_in_punycode, host.split(".")))
    host = host.strip(".")
    if host[:1].isdigit() and host.replace(".", "").isalnum():
        with suppress(OSError):
            return socket.inet_ntoa(socket.inet_aton(host))
    return host


def _in_punycode(label: str) -> str:
    # Punycode takes the square of a label's length, and no longer one would fit in the DNS.
    return label if label.isascii() else "xn--" + label[:59].encode("punycode").decode()


def _is_another_site(named: str, targets: Iterable[str]) -> bool:
    if any(named.removeprefix("www.") == host.removeprefix("www.") for host in targets):
        return False
    site = public_suffixes().privatesuffix(named)
    return site is not None and site not in map(public_suffixes().privatesuffix, targets)


def _is_public(host: str) -> bool:
    """Tell a host from a file's name, such as "index.html"."""
    is_plain = host.startswith("www.") or host.endswith((".com", ".net", ".org"))
    return is_plain or public_suffixes().privatesuffix(host) is not None


@cache
def public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PSLFILE, PublicSuffixList

    # The list lacks the endings that RFC 2606 reserves.
    rules = [*Path(PSLFILE).read_text("utf-8").splitlines(), "example", "test"]
    return PublicSuffixList(rules, accept_unknown=False)
