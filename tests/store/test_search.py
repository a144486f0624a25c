"""What people paste finds its mail, in old rows too, and the history's index never hides any."""

import time
from random import Random

import pytest

from nbmilter.config.values import DAY
from nbmilter.mail.ids import new_id
from nbmilter.store import history_index
from nbmilter.store.audit import AuditLog
from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.history import HistoryEntry, HistoryStore
from nbmilter.store.history_index import HistoryIndex
from nbmilter.store.sql.schema import migration_statements, table_names
from nbmilter.store.sql.search import names_with, search_form, search_words
from nbmilter.store.sql.sqlite import Sqlite
from nbmilter.store.sql.transfer import replace_tables
from tests import samples
from tests.web.support import hold

SENDER = "bob@xn--mller-kva.test"
PASTED = ['"Café menu"', "“CAFE MENU”", f"<{SENDER}>", "müller.test", f"from=<{SENDER}>,", "café"]


def entry(subject, age=DAY, reply="250 2.0.0 Ok: queued as 4F2A9C"):
    at = time.time() - age
    names = SENDER, "alice@example.test", SENDER, subject
    return HistoryEntry(new_id(at), at, *names, "ham", "forward", 0, "", "", reply)


def subjects(database, query, **filters):
    return [it.subject for it in HistoryStore(database).find(query, **filters)]


@pytest.fixture
def indexed(database, monkeypatch):
    """Three segments and a tail, of subjects with two of 40 words each, newest first."""
    monkeypatch.setattr(history_index, "BLOCK_ENTRIES", 4)
    monkeypatch.setattr(history_index, "SEGMENT_BLOCKS", 16)
    random, words = Random(1), [f"w{number}é{number}x" for number in range(40)]
    entries = [entry(" ".join(random.sample(words, 2)), 100 * age) for age in range(1, 211)]
    HistoryStore(database).add(entries, [])
    HistoryIndex(database).extend()
    assert database.value("SELECT COUNT(*) FROM history_segments") == 3
    return entries


def assert_finds_all(database, entries):
    entries = sorted(entries, key=lambda it: it.id, reverse=True)
    for query in ("", "w", "e7", "7e7", "w7e7x", "w12é12x", "w1e1x w2", "late", "nowhere"):
        words = search_words(query)
        texts = [(it, search_form(f"{it.id} {it.subject}")) for it in entries]
        expected = [it.subject for it, text in texts if all(word in text for word in words)]
        assert subjects(database, query) == expected, query


def test_what_is_pasted_finds_its_mail(database):
    wanted = entry("Café menu")
    HistoryStore(database).add([wanted, entry("Other", reply="250 2.0.0 Ok: queued as 77")], [])
    id = hold(database, samples.message(subject="Café menu"), sender=SENDER)

    for query in PASTED:
        assert "Café menu" in subjects(database, query), query
        assert [it.id for it in HeldStore(database).find(HeldFilter(query))] == [id], query
    for query in (f"X-Spam-Id: {wanted.id}", "4f2a9c", "4F2A9C:", wanted.reply):
        assert subjects(database, query) == ["Café menu"], query
    for query in ("queued", "<>", "%", "caf_", "xn--99999999", "xn--ib9b \0"):
        assert subjects(database, query) == [], query


def test_rows_of_the_release_are_folded_too(database):
    for table in reversed(table_names()):
        database.execute(f"DROP TABLE {table}")
    with database.transaction():
        for statement in migration_statements(1):
            database.execute(statement)
        database.execute("UPDATE schema_version SET version = 1")
        shared = f"1a {SENDER} café menu"
        rows = {
            "history": (
                *("1a", 1, SENDER, "", "", "Café menu", "ham", "forward", 0, "", ""),
                *("250 2.0.0 Ok: queued as 4F2A9C", shared),
            ),
            "held": ("1a", 1, SENDER, "", "", 9, 1, 1, "", f"{shared} zoe@b.test", len(shared)),
            "held_copies": ("1a", "al@a.test", "al@a.test", b""),
            "audit": (1, "admin", "", "block", SENDER, "", shared),
        }
        for table, row in rows.items():
            names = "(id, recipient, mailbox, path)" if table == "held_copies" else ""
            database.execute(
                f"INSERT INTO {table} {names} VALUES ({','.join('?' * len(row))})", row
            )
    database.close()

    for query in PASTED:
        assert subjects(database, query) == subjects(database, "4F2A9C") == ["Café menu"]
        assert HeldStore(database).count(HeldFilter(query, ["al@a.test"])) == 1
        assert len(AuditLog(database).find(query)) == 1
    assert HeldStore(database).count(HeldFilter("zoe", ["al@a.test"])) == 0


def test_a_part_picks_many_names_and_a_whole_address_only_itself():
    names = ["bob@a.test", "jimbob@a.test", "al@xn--mller-kva.test"]

    assert names_with("BOB@", names) == names[:2]
    assert names_with("<bob@a.test>", names) == names[:1]
    assert names_with("bob@a.test", names[1:]) == []
    assert names_with("@müller", names) == names_with("al@müller.test", names) == names[2:]


def test_a_search_that_matches_nothing_reads_only_the_unindexed_tail(
    database, indexed, monkeypatch
):
    queries, rows = [], database.rows
    monkeypatch.setattr(database, "rows", lambda *it: queries.append(it) or rows(*it))

    assert subjects(database, "nowhere") == []

    ((_, values),) = [it for it in queries if "FROM history WHERE" in it[0]]
    assert values[-2] == indexed[210 - 3 * 64].id


def test_the_index_follows_late_mail_erasure_and_expiry(database, indexed):
    store = HistoryStore(database)
    assert_finds_all(database, indexed)
    assert len(subjects(database, "w", since=time.time() - 10_050)) == 100

    for domains, found in ((["a.test", "example.test"], 210), (["a.test", "b.test"], 0)):
        assert len(list(store.search("w", domains=domains))) == found

    store.add([late := entry("Late", age=10_050)], [])
    assert_finds_all(database, [*indexed, late])
    store.expire(0)
    assert_finds_all(database, [*indexed, late])

    store.remove([late.id])
    covering = "SELECT COUNT(*) FROM history_segments WHERE after_id < ? AND last_id >= ?"
    assert database.value(covering, (late.id, late.id)) == 0
    store.expire(time.time() - 18_050)
    assert_finds_all(database, indexed[:180])

    store.expire(time.time())
    assert database.value("SELECT COUNT(*) FROM history_slices") == 0


def test_mail_that_comes_while_a_segment_is_built_is_found(database, indexed, monkeypatch):
    database.execute("DELETE FROM history_segments")
    late, transaction = entry("Late", age=20_050), database.transaction

    def add_first():
        monkeypatch.setattr(database, "transaction", transaction)
        HistoryStore(database).add([late], [])
        return transaction()

    monkeypatch.setattr(database, "transaction", add_first)
    HistoryIndex(database).extend()

    assert_finds_all(database, [*indexed, late])


def test_the_index_goes_into_a_backup_and_back(database, indexed, tmp_path):
    copy = Sqlite(tmp_path / "copy")

    replace_tables(database, copy, table_names())
    replace_tables(copy, database, table_names())

    assert_finds_all(copy, indexed)
    assert_finds_all(database, indexed)
    copy.close()
