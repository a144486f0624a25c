"""Finding lessons by their subject and sender, and votes by a part of their user's name."""

from nbmilter.config.web import WebSettings
from nbmilter.operations.privacy import with_public_captions
from nbmilter.people.names import is_login_of
from nbmilter.store.domains import Domains
from nbmilter.store.ledger.queries import LessonQueries
from nbmilter.store.sql.database import Database
from nbmilter.store.sql.search import has_words, names_with, search_words


def lessons_with(settings: WebSettings, database: Database, query: str) -> frozenset[int] | None:
    """Return None if there is nothing to search for. A caption that is private matches nothing."""
    if not (words := search_words(query)):
        return None
    by_sender, by_subject = set[int](), set[int]()
    for lesson, sender, subject in LessonQueries(database).captions():
        if has_words(f"{sender} {subject}", words):
            (by_sender if has_words(sender, words) else by_subject).add(lesson)
    return frozenset(by_sender | with_public_captions(settings, database, by_subject))


def voters_like(database: Database, typed: str, domains: Domains) -> frozenset[str] | None:
    """Return None for everyone. A login brings its addresses along."""
    if not (typed or domains.is_limited):
        return None
    voters = list(filter(domains.covers, LessonQueries(database).voters()))
    theirs = [voter for voter in voters if is_login_of(typed.lower(), voter.lower())]
    return frozenset(names_with(typed, voters) + theirs)
