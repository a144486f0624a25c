"""What operators are shown of mail that was not held: its headers and clues, but not its text."""

from msgspec.structs import replace

from nbmilter.config.web import WebSettings
from nbmilter.mail.extract import Extract, unpack
from nbmilter.records import Action, Clue
from nbmilter.store.history import HistoryEntry
from nbmilter.store.ledger.queries import ListedVote
from nbmilter.store.sql.database import Database
from nbmilter.store.web.extracts import packed_extracts


def may_show_text(settings: WebSettings, entry: HistoryEntry, *, is_held: bool) -> bool:
    was_held = entry.action == Action.QUARANTINE and entry.reply.startswith("2")
    return settings.show_delivered_text or is_held or was_held


def quotes_text(clue: Clue, extract: Extract) -> bool:
    """The model reads the start of a message without headers as its subject."""
    return clue.group == "subject" and not extract.headers


def with_private_captions(
    settings: WebSettings, database: Database, votes: list[ListedVote]
) -> list[ListedVote]:
    """Blank the captions that were cut from a message's text, for want of a subject."""
    public = with_public_captions(settings, database, {it.lesson for it in votes})
    return [it if it.lesson in public else replace(it, subject="") for it in votes]


def with_public_captions(settings: WebSettings, database: Database, lessons: set[int]) -> set[int]:
    if settings.show_delivered_text:
        return lessons
    extracts = packed_extracts(database, list(lessons))
    return {lesson for lesson, packed in extracts if _has_public_caption(unpack(packed))}


def _has_public_caption(extract: Extract) -> bool:
    # A CSV row has no parts. It is nobody's mail, and its text is all that it has.
    return bool(extract.subject) or not (extract.parts or extract.headers)
