import os
import threading
from contextlib import closing

import pytest

from nbmilter.store.sql.sqlite import FILE_NAME, Sqlite
from tests.samples import UNSEEN, bulk, gtube, ham, spam, write_folder
from tests.servers.faults import small_disk
from tests.web.support import hold


def score(site):
    return site.json("check", "-", input=spam(UNSEEN))[0]["score"]


def test_a_restore_brings_back_the_lessons_and_keeps_later_mail(
    start_proxy, database_url, tmp_path
):
    site, file = (
        start_proxy(database=database_url, policy={"quarantine_at": 500}),
        tmp_path / "copy",
    )
    for label, write in (("spam", spam), ("ham", ham)):
        site.run("learn", f"--{label}", write_folder(tmp_path / label, map(write, range(60))))
    site.send(gtube(subject="Before"))
    before, done = score(site), threading.Event()

    def keep_sending():
        while not done.is_set():
            site.send(ham(UNSEEN))

    (traffic := threading.Thread(target=keep_sending)).start()
    try:
        assert site.json("backup", file) == [{"lessons": 120, "held": 1, "set_aside": None}]
    finally:
        done.set()
        traffic.join()
    site.send(gtube(subject="After"))
    site.run("undo", "--label", "spam")

    assert b"stop the daemon" in site.run("restore", file, check=False).stderr
    site.stop()
    site.run("restore", file)

    assert score(site) == before
    assert [it["subject"] for it in site.held()] == ["After", "Before"]
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("left", [b"", b"not a database" * 1000])
def test_a_restore_mends_a_lost_database(make_site, tmp_path, left):
    site = make_site(trained=True)
    before = score(site)
    site.run("backup", tmp_path / "copy")
    (site.state_dir / FILE_NAME).write_bytes(left)

    (restored,) = site.json("restore", tmp_path / "copy")

    assert score(site) == before
    assert bool(restored["set_aside"]) == bool(left)


def test_a_bad_backup_changes_nothing(make_site, tmp_path):
    site, file = make_site(trained=True), tmp_path / "copy"
    before = score(site)
    site.run("backup", file)

    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 8192 * 4096)
        opened.write(bytes(40960))
    assert b"it is damaged" in site.run("restore", file, check=False).stderr
    for size in (100_000, 0):
        os.truncate(file, size)
        assert b"not a whole back-up" in site.run("restore", file, check=False).stderr

    assert score(site) == before


def test_a_restore_keeps_the_held_mail_that_damage_has_spared(make_site, tmp_path):
    site = make_site()
    site.run("backup", tmp_path / "copy")
    with closing(Sqlite(site.state_dir)) as database:
        for letter in "abc":
            hold(database, gtube(bulk(0.1).replace(b"x", letter.encode()), subject=letter))
    with database.path.open("r+b") as file:
        file.seek((file.read().index(b"b" * 98) // 4096 + 3) * 4096)
        file.write(bytes(4096))

    (restored,) = site.json("restore", tmp_path / "copy")

    assert restored["set_aside"]
    assert sorted(it["subject"] for it in site.held()) == ["a", "c"]


def test_a_disk_without_room_for_the_copy_is_named_and_loses_no_held_mail(make_site, tmp_path):
    site = make_site()
    with small_disk(site.state_dir, 20), small_disk(tmp_path / "small", 2):
        site.run("backup", tmp_path / "copy")
        with closing(Sqlite(site.state_dir)) as database:
            for _ in range(12):
                hold(database, gtube(bulk(1)))

        backup = site.run("backup", tmp_path / "small/copy", check=False)
        restore = site.run("restore", tmp_path / "copy", check=False)

        assert b"small: no room for a copy" in backup.stderr
        assert b"state: no room for a copy" in restore.stderr
        assert len(site.held()) == 12
