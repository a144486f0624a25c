import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from nbmilter.errors import StoreError, StoreUnavailableError
from nbmilter.files import file_lock
from nbmilter.store.held import HeldStore
from nbmilter.store.marks import write_mark
from nbmilter.store.sql.sqlite import Sqlite
from tests.samples import RECIPIENT, bulk, gtube
from tests.web.support import hold


@pytest.mark.parametrize("made_to_shrink", [True, False])
def test_expiry_keeps_the_log_small_and_gives_the_space_back(tmp_path, made_to_shrink):
    if not made_to_shrink:  # As schema 1's files were.
        with closing(sqlite3.connect(tmp_path / "nbmilter.sqlite")) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    database = Sqlite(tmp_path, durable=False)
    for _ in range(40):
        hold(database, gtube(bulk(1)), [RECIPIENT], 20, 5000)
    kept = hold(database, gtube(bulk(1)), [RECIPIENT])
    store = HeldStore(database)

    assert store.expire(store.get(kept).received_at - 100) == 40
    assert database.files.log.stat().st_size < 12e6
    database.shrink()

    assert database.path.stat().st_size + database.files.log.stat().st_size < 6e6
    assert store.content(kept)[1] == gtube(bulk(1))
    database.verify()


def test_every_write_and_checkpoint_is_under_the_one_lock(tmp_path):
    """SQLite before 3.51.3 can lose commits if a checkpoint meets another connection's write."""
    database, unlocked = Sqlite(tmp_path), []

    def note(statement):
        with file_lock(tmp_path / "write.lock", wait=False) as is_free:
            if is_free and any(word in statement for word in ("INSERT", "COMMIT", "checkpoint")):
                unlocked.append(statement)

    database._connection().set_trace_callback(note)
    write_mark(database, "a", "1")
    database.execute_many("INSERT INTO marks (name, value) VALUES (?, ?)", [("b", "2")])
    database.scrub()
    assert unlocked == []

    database.rows("PRAGMA wal_checkpoint")
    assert unlocked == ["PRAGMA wal_checkpoint"]


def test_a_state_directory_may_be_copied_with_its_log(tmp_path):
    running = Sqlite(tmp_path / "old")
    write_mark(running, "a", "1")
    subprocess.run(["cp", "-r", tmp_path / "old", tmp_path / "new"], check=True)

    copy = Sqlite(tmp_path / "new")
    write_mark(copy, "b", "2")
    assert copy.column("SELECT value FROM marks ORDER BY name") == ["1", "2"]


def test_a_file_that_is_moved_aside_gets_the_commits_in_its_log(tmp_path):
    running, other = Sqlite(tmp_path / "state"), Sqlite(tmp_path / "other")
    write_mark(running, "before", "1")
    write_mark(other, "other", "1")
    other.close()

    running.path.rename(tmp_path / "nbmilter.sqlite")
    other.path.rename(running.path)
    write_mark(running, "after", "1")

    names = "SELECT name FROM marks ORDER BY name"
    assert running.column(names) == ["after", "other"]
    assert Sqlite(tmp_path).column(names) == ["before"]


def test_a_checkpoint_beside_an_opening_connection_is_not_from_outside(tmp_path, monkeypatch):
    writer, opener = Sqlite(tmp_path), Sqlite(tmp_path)
    write_mark(writer, "a", "1")
    opened, look = writer.files.opened(), opener.files._as_it_is

    def look_after_a_checkpoint(epoch):
        time.sleep(0.02)  # A file's time is as coarse as the kernel's tick.
        writer.scrub()
        return look(epoch)

    monkeypatch.setattr(opener.files, "_as_it_is", look_after_a_checkpoint)
    opener.value("SELECT 1")

    assert writer.files.opened() == opened


def test_a_rewrite_that_fails_is_not_tried_again_at_once(tmp_path):
    with closing(sqlite3.connect(tmp_path / "nbmilter.sqlite")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    database = Sqlite(tmp_path, durable=False)
    HeldStore(database).remove(hold(database, gtube(bulk(10)), [RECIPIENT]), [RECIPIENT])
    # VACUUM attaches its temporary copy.
    database._connection().setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)

    with pytest.raises(StoreError):
        database.shrink()
    database.shrink()

    assert (tmp_path / "ballast").exists()


def test_a_reader_follows_a_file_that_was_replaced(tmp_path):
    reader, other = Sqlite(tmp_path / "site"), Sqlite(tmp_path / "other")
    write_mark(reader, "a", "old")
    write_mark(other, "a", "new")
    other.close()

    other.path.replace(reader.path)

    assert reader.column("SELECT value FROM marks") == ["new"]


def test_a_write_to_a_file_that_is_no_database_fails_as_unavailable(tmp_path):
    (tmp_path / "nbmilter.sqlite").write_bytes(b"not a database" * 1000)

    with pytest.raises(StoreUnavailableError, match="nbmilter restore"):
        write_mark(Sqlite(tmp_path), "a", "1")
