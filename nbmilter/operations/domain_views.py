"""The audit log, the outbox and a message's headers, without what belongs to other domains."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import astuple, replace

from nbmilter.mail.addresses import mentioned_addresses
from nbmilter.mail.wire import FIELD_VALUE, header_length
from nbmilter.store.audit import AuditEntry, AuditLog
from nbmilter.store.domains import Domains
from nbmilter.store.outbox import OutboxEntry
from nbmilter.store.sql.database import Database
from nbmilter.store.sql.search import has_words, search_words
from nbmilter.store.web.accounts import OperatorStore

_RECIPIENT_FIELD = re.compile(
    rb"(?im)^((?:[\w-]+-)?(?<!reply-)(?:to|b?cc|recipients?|rcpt))[ \t]*+:(%b)\n?" % FIELD_VALUE
)
_RECEIVED_FIELD = re.compile(rb"(?im)^received[ \t]*+:%b" % FIELD_VALUE)
# RFC 5321, 4.4.
_FOR_CLAUSE = re.compile(rb"(?i)(?<!\s)\s++for\s++<?([^\s<>;@]++@[^\s<>;]++)>?")


def audit_within(
    domains: Domains, operator: str, database: Database, query: str, since: float | None
) -> Iterator[AuditEntry]:
    """List what an operator and their domains' recipients did, and what was done to that mail."""
    entries = AuditLog(database).involving(operator, domains.names, query, since)
    words = search_words(query)
    for entry in audited_within(domains, operator, database, entries):
        if has_words(" ".join(astuple(entry)[1:]), words):
            yield entry


def audited_within(
    domains: Domains, operator: str, database: Database, entries: Iterable[AuditEntry]
) -> Iterator[AuditEntry]:
    if not domains.is_limited:
        yield from entries
        return
    operators = OperatorStore(database).names()
    for entry in entries:
        named = list(dict.fromkeys(mentioned_addresses(entry.detail.replace("=", " "))))
        theirs = list(filter(domains.covers, named))
        if len(theirs) < len(named):
            entry = replace(entry, detail=", ".join(theirs))
        is_recipient = entry.actor not in operators and "@" in entry.actor
        if entry.actor == operator or (is_recipient and domains.covers(entry.actor)):
            yield entry
        elif theirs:
            actor = "another recipient" if is_recipient else "another operator"
            yield replace(entry, actor=actor, client="")


def outbox_within(domains: Domains, entry: OutboxEntry) -> OutboxEntry | None:
    copies = [copy for copy in entry.copies if domains.covers(copy.recipient)]
    return replace(entry, copies=copies) if copies else None


def message_within(domains: Domains, message: bytes) -> bytes:
    """Take other domains' recipients out of the headers that name recipients."""
    if not domains.is_limited:
        return message

    def own_recipients(field: re.Match[bytes]) -> bytes:
        named = dict.fromkeys(mentioned_addresses(field[2].decode(errors="replace")))
        theirs = list(filter(domains.covers, named))
        if len(theirs) == len(named):
            return field[0]
        line_end = b"\r\n" if field[2].endswith(b"\r") else b"\n"
        return b"%b: %b%b" % (field[1], ", ".join(theirs).encode(), line_end) if theirs else b""

    def own_clause(clause: re.Match[bytes]) -> bytes:
        return clause[0] if domains.covers(clause[1].decode(errors="replace")) else b""

    end = header_length(message)
    header = _RECIPIENT_FIELD.sub(own_recipients, message[:end])
    return (
        _RECEIVED_FIELD.sub(lambda it: _FOR_CLAUSE.sub(own_clause, it[0]), header) + message[end:]
    )
