import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.errors import NbmilterError, NewerSchemaError, StoreError
from nbmilter.store.marks import read_mark, write_mark
from nbmilter.store.sql.opening import open_database
from nbmilter.store.sql.schema import SCHEMA_VERSION


def test_many_hosts_may_meet_an_empty_database_at_once(settings):
    def open_and_read(_):
        return open_database(settings).column("SELECT version FROM schema_version")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(open_and_read, range(6))) == [[SCHEMA_VERSION]] * 6


def test_a_newer_schema_is_refused_by_name(settings, database):
    database.execute("UPDATE schema_version SET version = 99")

    with pytest.raises(NewerSchemaError, match="schema version 99"):
        open_database(settings).value("SELECT 1")


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(StoreError), database.transaction():
        write_mark(database, "a", "1")
        database.execute("SELECT * FROM missing")

    assert read_mark(database, "a") is None


def test_a_snapshot_does_not_see_or_hold_up_a_writer(settings, database):
    with database.snapshot():
        assert read_mark(database, "a") is None
        write_mark(open_database(settings), "a", "1")
        assert read_mark(database, "a") is None
    assert read_mark(database, "a") == "1"


def test_a_writer_is_let_in_between_anothers_transactions(settings, database):
    database.value("SELECT 1")
    with ThreadPoolExecutor(1) as pool:
        other = open_database(settings)

        def write_once():
            with other.transaction():
                write_mark(other, "waiter", "done")

        for turn in range(100):
            with database.transaction():
                write_mark(database, "bulk", str(turn))
                if turn == 0:
                    pool.submit(write_once)
                time.sleep(0.05)
                if read_mark(database, "waiter"):
                    break

    assert turn < 99


def test_a_job_has_one_holder_at_a_time(settings, database):
    other = open_database(settings)
    with (
        database.exclusive("digests") as first,
        other.exclusive("digests") as second,
        other.exclusive("expiry") as unrelated,
    ):
        assert (first, second, unrelated) == (True, False, True)
    with other.exclusive("digests") as afterwards:
        assert afterwards


def test_commits_are_synced(database, database_url):
    if database_url:
        assert database.value("SHOW synchronous_commit") == "on"
    else:
        assert database.value("PRAGMA synchronous") == 2


def test_a_password_comes_from_a_file_and_reaches_no_error(postgres, tmp_path):
    postgres.administer("CREATE USER guarded SUPERUSER PASSWORD 's3cr@t/word'")
    url = postgres.new_database().replace("nbmilter@", "guarded@")
    (tmp_path / "password").write_text("s3cr@t/word\r\n")
    document = {"database": url, "database_password_file": str(tmp_path / "password")}
    assert open_database(settings_from(document)).value("SELECT current_user") == "guarded"

    for password in ("wrong-s3cr", "a@s3cr", "a%s3cr", "s3cr/a"):
        with pytest.raises(NbmilterError) as failure:
            document = {"database": url.replace("guarded@", f"guarded:{password}@")}
            open_database(settings_from(document)).value("SELECT 1")
        assert "s3cr" not in str(failure.value)
