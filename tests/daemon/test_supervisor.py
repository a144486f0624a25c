import json
import signal
import socket
import sqlite3

import psutil
import pytest

from tests.samples import UNSEEN, gtube, header, message, spam, verdict_of
from tests.servers.client import SmtpClient
from tests.servers.ports import free_port, is_listening, wait_for


def score_of(site, hop, raw):
    assert site.send(raw).code == 250
    return float(header(hop.deliveries[-1].data, "X-Spam-Score"))


def test_a_lesson_reaches_the_running_daemon(start_proxy, next_hop):
    site = start_proxy(trained=True)
    novel = message("Zebras, obelisks and marmalade")
    before = score_of(site, next_hop, novel)

    site.run("learn", "--spam", "-", input=novel)

    assert score_of(site, next_hop, novel) > before
    wait_for(lambda: site.metric("lessons", label="spam") == 401)
    assert site.metric("model_ready") == 1


@pytest.mark.parametrize("harm", ["delete", "truncate", "overwrite"])
def test_a_damaged_index_heals_while_the_daemon_runs(start_proxy, next_hop, harm):
    site = start_proxy(trained=True)
    before = score_of(site, next_hop, spam(UNSEEN))
    (index,) = site.state_dir.glob("index-*")
    inode = index.stat().st_ino

    with index.open("r+b") as file:
        if harm == "delete":
            index.unlink()
        elif harm == "truncate":
            file.truncate(100)
        else:
            file.seek(5000)
            file.write(b"\xf0" * 20_000_000)
        wait_for(lambda: index.exists() and index.stat().st_ino != inode, "the rebuild")

    wait_for(lambda: score_of(site, next_hop, spam(UNSEEN)) == before)


def test_a_dead_worker_is_replaced_and_its_counts_survive(start_proxy):
    site = start_proxy(workers=2)
    for _ in range(6):
        site.send(message())
    dead = site.workers()
    for worker in dead:
        worker.kill()

    wait_for(lambda: site.metric("process_restarts_total", role="worker") == 2)
    assert site.send(message()).code == 250
    wait_for(lambda: site.metric("workers") == 2)
    assert site.metric("messages_total") == 7
    assert (site.get("/healthz"), site.get("/readyz")) == ((200, "ok\n"), (200, "ok\n"))


def test_sigterm_lets_a_transaction_finish(start_proxy, next_hop):
    site = start_proxy()
    with SmtpClient(site.port()) as busy, SmtpClient(site.port()) as idle:
        busy.begin()
        site.process.terminate()

        assert idle.reply().code == 421
        assert not is_listening(site.port())
        assert busy.data(message()).code == 250

    assert site.process.wait(30) == 0
    assert len(next_hop.deliveries) == len(site.json("history")) == 1
    assert list(site.folder.glob("nbmilter-metrics-*")) == []


def test_no_process_outlives_a_killed_supervisor(start_proxy):
    site = start_proxy(web={"listen": f"127.0.0.1:{free_port()}"})
    children = site.processes()[1:]
    site.process.send_signal(signal.SIGKILL)

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_gone, children)))
    assert site.start().send(message()).code == 250


def test_a_reload_takes_good_settings_and_survives_bad_ones(start_proxy, next_hop):
    site = start_proxy()
    with SmtpClient(site.port()) as early:
        early.begin()
        site.reload(policy={"reject_at": 5})
        assert early.data(gtube()).code == 250
    assert site.send(gtube()).code == 550

    with socket.create_server(("127.0.0.1", free_port())) as taken:
        busy = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        site.reload(policy={"reject_at": None}, milter=busy)
        site.reload(milter=None, classifier={"languages": ["klingon"]})
        site.reload(classifier=None, wrokers=2)

    assert site.log.count("not reloaded, the old settings stay") == 3
    assert site.send(gtube()).code == 550
    assert site.metric("settings_current") == 0
    assert site.metric("messages_total") == 3


def test_start_up_stops_at_bad_settings_a_taken_port_or_a_newer_schema(make_site):
    def refusal():
        done = site.run("serve", check=False)
        assert done.returncode == 1
        return done.stderr.decode()

    site = make_site(trained=True)
    with socket.create_server(("127.0.0.1", site.port())):
        assert (
            f"smtp.listen: cannot listen on 127.0.0.1:{site.port()}: Address already" in refusal()
        )
    with sqlite3.connect(site.state_dir / "nbmilter.sqlite") as database:
        database.execute("UPDATE schema_version SET version = 99")
    assert "schema version 99" in refusal()
    site.configure(smtp=None)
    assert "nothing to serve" in refusal()


def test_mail_flows_though_the_database_is_ruined(make_site, next_hop):
    site = make_site(trained=True, smtp={"next_hop": next_hop.address})
    (site.state_dir / "nbmilter.sqlite").write_bytes(b"not a database" * 1000)

    assert site.start().send(spam(UNSEEN)).code == 250
    assert verdict_of(next_hop.deliveries[0].data) == "spam"
    wait_for(lambda: site.metric("history_dropped_total") == 1)
    assert site.metric("database_up") == 0


def test_held_mail_expires_in_the_daemon(start_proxy):
    site = start_proxy(policy={"quarantine_at": 5}, quarantine={"keep_days": 0.00002})
    site.send(gtube())

    wait_for(lambda: "deleted 1 held messages" in site.log)
    assert site.held() == []


def test_the_json_log_has_one_object_a_line(start_proxy, next_hop):
    site = start_proxy(log={"format": "json"})
    with SmtpClient(site.port()) as client:
        client.command("XFORWARD IDENT=4ABC ADDR=IPv6:2001:db8::1")
        client.send(message(), sender='"a\\"b"@x')

    last = [json.loads(line) for line in site.log.splitlines()][-1]
    assert last["id"] == header(next_hop.deliveries[0].data, "X-Spam-Id")
    assert (last["queue_id"], last["client"], last["from"]) == ("4ABC", "2001:db8::1", '"a\\"b"@x')
