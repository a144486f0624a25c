"""Several daemons on one PostgreSQL server."""

import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email import message_from_bytes, policy

import pytest

from nbmilter.learning.trainer import Trainer
from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.sql.opening import open_database
from nbmilter.store.sql.schema import table_names
from tests.conftest import teach_samples
from tests.samples import UNSEEN, gtube, ham, header, message, spam, verdict_of
from tests.servers.ports import free_port, wait_for
from tests.servers.postgres import PostgresServer
from tests.soak.traffic import Traffic
from tests.web.support import PASSWORD, Visitor

HOLDING = {"quarantine_at": 500}


@pytest.fixture
def server():
    """A server of the test's own, which it may stop."""
    started = PostgresServer().start()
    yield started
    started.remove()


@pytest.fixture
def url(server, make_site):
    shared = server.new_database()
    settings = make_site(database=shared).settings
    database = open_database(settings)
    teach_samples(Trainer(settings, database))
    database.close()
    return shared


def score_header(site, hop, raw):
    assert site.send(raw, ["probe@example.test"]).code == 250
    probes = [it for it in hop.deliveries if it.recipients == ["probe@example.test"]]
    return header(probes[-1].data, "X-Spam-Status")


def test_three_hosts_lose_nothing_when_one_dies_and_the_database_restarts(
    server, url, start_proxy, next_hop
):
    digest = {"operator": "root@example.test", "max_listed": 100_000}
    hosts = [start_proxy(database=url, policy=HOLDING, digest=digest) for _ in range(3)]
    lessons = (message(f"Lesson {n}: zebras {n % 7}") for n in range(1000))

    def work_everywhere(sites):
        """Each host teaches and sends digests at the same time. Say which lessons were taken."""
        jobs = [(site, ("learn", "--spam", "-"), next(lessons)) for site in sites]
        jobs += [(site, ("digest",), b"") for site in sites]
        with ThreadPoolExecutor(len(jobs)) as pool:
            done = pool.map(lambda job: job[0].run(*job[1], input=job[2], check=False), jobs)
        assert all(b"Traceback" not in it.stderr for it in list(done))

    def let_mail_flow():
        goal = len(traffic.acknowledged) + 100
        wait_for(lambda: len(traffic.acknowledged) > goal, "mail to flow")

    with Traffic([site.port() for site in hosts], 1_000_000, senders=2) as traffic:
        let_mail_flow()
        work_everywhere(hosts)
        hosts[0].kill()
        with ThreadPoolExecutor(1) as pool:
            cut_short = pool.submit(work_everywhere, hosts[1:])
            let_mail_flow()
            server.stop()
            cut_short.result()
        hosts[0].start()
        let_mail_flow()
        wait_for(lambda: [site.metric("database_up") for site in hosts] == [0, 0, 0])
        server.start()
        work_everywhere(hosts)
    hosts[0].run("digest")

    held = HeldStore(open_database(hosts[0].settings))
    held_subjects = [it.subject for it in held.find(HeldFilter())]
    for it in held.find(HeldFilter()):
        for recipient in it.recipients:
            traffic.note_arrival(held.content(it.id)[1], recipient)
    announced, tagged_instead = Counter(), 0
    for delivery in next_hop.deliveries:
        if header(delivery.data, "X-Number"):
            for recipient in delivery.recipients:
                traffic.note_arrival(delivery.data, recipient)
            tagged_instead += "gtube" in header(delivery.data, "X-Spam-Status")
        else:
            text = message_from_bytes(delivery.data, policy=policy.default).get_body(["plain"])
            announced.update(re.findall(r"Held \d+\.", text.get_content()))
    assert (traffic.lost(), traffic.faults) == (set(), [])
    assert tagged_instead > 0
    assert announced
    assert announced <= Counter(held_subjects)
    (status,) = hosts[0].json("status")
    assert status["spam"] >= 406
    wait_for(lambda: {site.metric("ledger_position") for site in hosts} == {status["position"]})
    for probe in (message("Lesson 2: zebras 2"), spam(UNSEEN), ham(UNSEEN)):
        assert len({score_header(site, next_hop, probe) for site in hosts}) == 1


def test_a_lesson_and_a_list_entry_reach_the_other_host(url, start_proxy, next_hop):
    teacher, other = (start_proxy(database=url) for _ in range(2))
    novel = message("Zebras, obelisks and marmalade")
    before = score_header(other, next_hop, novel)

    teacher.run("learn", "--spam", "-", input=novel)
    after = score_header(teacher, next_hop, novel)
    assert after != before
    wait_for(lambda: score_header(other, next_hop, novel) == after)
    teacher.run("senders", "block", "example.net")
    wait_for(lambda: "reason=blocked" in score_header(other, next_hop, novel))


def test_mail_held_on_one_host_is_released_from_anothers_page_once(url, start_proxy, next_hop):
    holder = start_proxy(database=url, policy=HOLDING)
    other = start_proxy(database=url, web={"listen": f"127.0.0.1:{free_port()}"})
    holder.run("web", "password", input=PASSWORD.encode())
    holder.send(gtube())
    (held,) = holder.held()
    visitor = Visitor(other.port("web"))
    visitor.log_in()

    for _ in range(2):
        visitor.post("/quarantine", action="release", id=held["id"])

    assert [it.data.endswith(gtube()) for it in next_hop.deliveries] == [True]
    assert holder.held() == []


def test_with_the_database_hanging_hosts_forward_and_restart(server, url, start_proxy, next_hop):
    site = start_proxy(database=url, policy=HOLDING)
    assert "accepted as" in site.send(gtube(subject="Before")).text

    with server.frozen():
        assert site.send(gtube(subject="During")).code == 250
        wait_for(lambda: site.metric("database_up") == 0)
        assert site.stop() == 0
        assert site.start().send(spam(UNSEEN)).code == 250
        assert site.get("/readyz")[0] == 200

    assert [verdict_of(it.data) for it in next_hop.deliveries] == ["spam", "spam"]
    wait_for(lambda: site.metric("database_up") == 1)
    assert "accepted as" in site.send(gtube(subject="After")).text
    assert [it["subject"] for it in site.held()] == ["After", "Before"]


def test_a_new_host_is_ready_only_once_it_has_built_its_index(server, url, start_proxy, next_hop):
    server.stop()
    site = start_proxy(database=url)
    assert (site.get("/healthz")[0], site.get("/readyz")[0]) == (200, 503)

    server.start()
    wait_for(lambda: site.get("/readyz")[0] == 200)
    wait_for(lambda: "verdict=spam" in score_header(site, next_hop, spam(UNSEEN)))


def test_a_job_passes_on_when_its_holder_dies(url, make_site):
    site = make_site(database=url)
    holding = (
        "import sys; from nbmilter.store.sql.postgres import Postgres\n"
        "with Postgres(sys.argv[1], None).exclusive('digests'): print(flush=True); sys.stdin.read()"
    )

    def is_free():
        with open_database(site.settings).exclusive("digests") as alone:
            return alone

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([site.command[0], "-c", holding, url], **pipes) as holder:
        holder.stdout.readline()
        assert not is_free()
        holder.kill()
    wait_for(is_free)


def test_an_sqlite_installation_moves_whole(server, start_proxy, next_hop):
    def everything():
        database = open_database(site.settings)
        return {it: Counter(database.rows(f"SELECT * FROM {it}")) for it in table_names()}

    site = start_proxy(trained=True, policy=HOLDING)
    site.send(gtube(b"\xff\x00\r\n"))
    site.run("senders", "allow", "friend.example", "--unauthenticated")
    site.run("web", "password", input=PASSWORD.encode())
    shared = server.new_database()
    site.configure(database=shared)
    assert b"stop the daemon first" in site.run("move-to-postgres", check=False).stderr
    site.stop()
    site.configure(database=None)
    before, score = everything(), site.json("check", "-", input=spam(UNSEEN))

    site.configure(database=shared)
    site.run("move-to-postgres")

    assert everything() == before
    assert b"use an empty database" in site.run("move-to-postgres", check=False).stderr
    site.configure(state_dir=str(site.folder / "another host"))
    assert site.json("check", "-", input=spam(UNSEEN)) == score
    site.run("quarantine", "release", site.held()[0]["id"])
    assert next_hop.deliveries[0].data.endswith(gtube(b"\xff\x00\r\n"))
