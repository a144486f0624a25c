"""Looking up, in the history, the mail that one person has received."""

from collections.abc import Callable, Iterator

from nbmilter.mail.addresses import mailbox_of, split_address
from nbmilter.records import Action, Verdict
from nbmilter.store.sql.database import Conditions, Database

_MOST_SEARCHED = 20_000


def received_by(
    database: Database, address: str, is_wanted: Callable[[str, str], bool]
) -> Iterator[tuple[bytes, bytes, Verdict]]:
    """Yield the identity, the packed extract and the verdict of each message, newest first.

    `is_wanted` is given a message's From and Subject, the latter also as we tagged it.
    """
    mailbox = mailbox_of(address)
    where = Conditions()
    where.add_words("searchable", " ".join(split_address(mailbox)))
    where.add("action <> ?", Action.REJECT.value)
    where.add("verdict <> ?", Verdict.ERROR.value)
    query = (
        "SELECT id, recipients, author, subject, subject_tags, verdict FROM history "
        f"WHERE {where} ORDER BY id DESC LIMIT {_MOST_SEARCHED}"
    )
    for id, recipients, author, subject, tags, verdict in database.rows(query, where.values):
        subjects = subject, *(f"{tag} {subject}" for tag in tags.splitlines())
        is_theirs = mailbox in map(mailbox_of, recipients.split("\n"))
        if is_theirs and any(is_wanted(author, it) for it in subjects):
            kept = "SELECT identity, packed FROM history_extracts WHERE id = ?"
            for identity, packed in database.rows(kept, (id,)):
                yield bytes(identity), bytes(packed), Verdict(verdict)
