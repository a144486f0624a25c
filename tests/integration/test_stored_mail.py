"""Mail that got 250 is held or delivered, whatever befalls the database, disk or clock."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nbmilter.store.sql.sqlite import FILE_NAME
from tests.samples import RECIPIENT, UNSEEN, bulk, gtube, header, message, spam, verdict_of
from tests.servers.faults import LeapingClock, filled_up, small_disk, suspended_writer
from tests.servers.milter_client import MilterClient
from tests.servers.ports import free_port, wait_for
from tests.servers.postfix import MILTER

HOLDING = {"quarantine_at": 500}


def subjects(site, next_hop):
    """What is held, and what was delivered."""
    held = sorted(it["subject"] for it in site.held())
    return held, sorted(header(it.data, "Subject") for it in next_hop.deliveries)


def finding(site, topic):
    lines = site.run("doctor", check=False).stdout.decode().splitlines()
    return next(line for line in lines if f" {topic}: " in line)


def test_mail_goes_to_a_database_file_that_took_the_old_ones_place(start_proxy, next_hop, tmp_path):
    site = start_proxy(policy=HOLDING)
    site.send(gtube(subject="0"))
    site.run("backup", tmp_path / "copy")

    (tmp_path / "copy").replace(site.state_dir / FILE_NAME)

    assert [site.send(gtube(subject=str(n))).code for n in (1, 2, 3)] == [250] * 3
    site.kill()
    assert subjects(site, next_hop) == (["0", "1", "2", "3"], [])


def test_a_deleted_log_loses_no_commit(start_proxy, next_hop):
    site = start_proxy(policy=HOLDING)
    site.send(gtube(subject="0"))

    (site.state_dir / f"{FILE_NAME}-wal").unlink()

    assert site.send(gtube(subject="1")).code == 250
    site.kill()
    held, delivered = subjects(site, next_hop)
    assert sorted(held + delivered) == ["0", "1"]


@pytest.mark.parametrize("harm", ["overwritten", "emptied", "deleted"])
def test_nothing_is_entrusted_to_a_file_that_was_harmed(start_proxy, next_hop, tmp_path, harm):
    site = start_proxy(trained=True, policy=HOLDING)
    file = site.state_dir / FILE_NAME
    site.run("backup", tmp_path / "copy")
    site.send(gtube(subject="Before"))

    {
        "overwritten": lambda: shutil.copyfile(tmp_path / "copy", file),
        "emptied": lambda: os.truncate(file, 0),
        "deleted": file.unlink,
    }[harm]()

    assert site.send(gtube(subject="After")).code == 250
    assert [header(it.data, "Subject") for it in next_hop.deliveries] == ["After"]
    assert "nbmilter restore" in finding(site, "database")


def test_an_empty_file_is_not_taken_for_a_new_site(make_site, next_hop):
    site = make_site(trained=True, smtp={"next_hop": next_hop.address})
    os.truncate(site.state_dir / FILE_NAME, 0)

    assert b"is empty, but this site has had" in site.run("status", check=False).stderr
    assert site.start().send(spam(UNSEEN)).code == 250
    assert verdict_of(next_hop.deliveries[0].data) == "spam"
    assert site.metric("database_up") == 0


def test_a_zeroed_page_is_found_and_no_mail_is_held_beside_it(make_site, next_hop):
    site = make_site(trained=True, smtp={"next_hop": next_hop.address}, policy=HOLDING)
    file = site.state_dir / FILE_NAME
    with closing(sqlite3.connect(file)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'extracts'"
        (page,) = connection.execute(query).fetchone()
    with file.open("r+b") as opened:
        opened.seek((page - 1) * 4096)
        opened.write(bytes(4096))

    site.start()

    wait_for(lambda: "is damaged" in site.log and site.metric("database_up") == 0)
    assert site.send(gtube()).code == 250
    assert len(next_hop.deliveries) == 1
    assert finding(site, "database").startswith("FAIL")


def test_a_read_only_postgresql_is_not_up(postgres, start_proxy, next_hop, make_site):
    url = postgres.new_database()
    make_site(database=url).run("status")
    name = url.rpartition("/")[2]
    postgres.administer(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    site = start_proxy(database=url, policy=HOLDING)

    assert site.send(gtube(subject="During")).code == 250
    assert site.metric("database_up") == 0
    assert "read-only" in finding(site, "database")

    postgres.administer(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    wait_for(lambda: site.metric("database_up") == 1)
    assert site.send(gtube(subject="After")).code == 250
    assert subjects(site, next_hop) == (["After"], ["During"])


def test_a_burst_of_large_spam_is_all_held_by_a_healthy_postgresql(postgres, start_proxy, next_hop):
    site = start_proxy(database=postgres.new_database(), policy=HOLDING)
    large = gtube(bulk(8))

    with ThreadPoolExecutor(24) as senders:
        replies = list(senders.map(lambda _: site.send(large).code, range(24)))

    assert (replies, len(site.held()), next_hop.deliveries) == ([250] * 24, 24, [])


def test_the_quarantine_stops_at_the_reserve_and_frees_a_full_disk(make_site, next_hop):
    site = make_site(smtp={"next_hop": next_hop.address}, policy=HOLDING)
    with small_disk(site.state_dir, 200):
        site.start()
        wait_for((site.state_dir / "ballast").exists)
        while not next_hop.deliveries:
            assert site.send(gtube(bulk(9))).code == 250
        assert verdict_of(next_hop.deliveries[0].data) == "spam"
        assert shutil.disk_usage(site.state_dir).free > 50e6
        first, second, *others = (it["id"] for it in site.held())

        with filled_up(site.state_dir):
            wait_for(lambda: site.metric("state_room_bytes") < 0)
            site.run("quarantine", "release", first)
            site.run("quarantine", "delete", second)
            site.reload(quarantine={"keep_days": 1e-5})
            wait_for(lambda: (site.state_dir / FILE_NAME).stat().st_size < 10e6)

        assert others and not site.held()
        site.kill()


def test_a_clock_that_leaps_expires_nothing_and_stops_no_digest(make_site, next_hop):
    digest = {"operator": RECIPIENT, "times": ["00:00"]}
    site = make_site(smtp={"next_hop": next_hop.address}, policy=HOLDING, digest=digest)
    clock = LeapingClock(site)
    site.start().send(gtube(subject="Before"))
    wait_for(lambda: site.json("history"))

    with clock.ahead(400):
        site.reload()  # Its new processes expire and send digests at once.
        wait_for(lambda: "has leapt by +400.0 days" in site.log and next_hop.deliveries)
        site.send(gtube(subject="During"))

    assert [it["subject"] for it in site.held()] == ["During", "Before"]
    assert "Before" in [it["subject"] for it in site.json("history")]
    site.stop()
    with clock.ahead(0.999):
        site.start()
        wait_for(lambda: any(b"During" in it.data for it in next_hop.deliveries), "a digest")


def test_a_suspended_command_holds_up_no_mail(start_with_postfix):
    postfix, site = start_with_postfix(MILTER, policy=HOLDING)

    with suspended_writer(site) as writer:
        with ThreadPoolExecutor(6) as senders:
            replies = senders.map(lambda raw: postfix.send(raw).code, [gtube()] * 5 + [message()])
        assert list(replies) == [250] * 6
        assert f"process {writer.pid}, which is suspended" in finding(site, "database")
        assert b"Lessons:" in site.run("status").stdout
        wait_for(lambda: site.metric("database_up") == 0)

    assert len(postfix.take_mail()) == 6
    wait_for(lambda: site.metric("database_up") == 1)
    assert site.held() == []


def test_a_hold_is_withdrawn_if_postfix_has_stopped_waiting(make_site):
    site = make_site(milter={"listen": f"127.0.0.1:{free_port()}"}, policy=HOLDING).start()
    client = MilterClient(site.port("milter"))
    *opening, last, _ = client.prepare(gtube())

    with suspended_writer(site):
        client.play([*opening, last])
        client.socket.shutdown(2)

    wait_for(lambda: "451 4.3.0" in site.log)
    assert site.held() == []
