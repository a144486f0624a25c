"""A worker's memory is bounded, whatever arrives at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.samples import UNSEEN, bulk, message, spam, verdict_of, without_stamp
from tests.servers.client import SmtpClient
from tests.servers.faults import cap_memory, filled_up, small_disk
from tests.servers.milter_client import MilterClient, added_headers
from tests.servers.ports import free_port, wait_for

BUDGET = 8_000_000


def peak_megabytes(worker):
    with open(f"/proc/{worker.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


def start_upload(site, megabytes):
    client = SmtpClient(site.port())
    client.begin()
    client.command("DATA")
    client.socket.sendall(bulk(megabytes))
    return client


@pytest.mark.parametrize("door", ["smtp", "milter"])
def test_many_large_messages_at_once_are_spooled_and_arrive_whole(start_proxy, next_hop, door):
    site = start_proxy(max_bytes_in_flight=BUDGET, milter={"listen": f"127.0.0.1:{free_port()}"})
    (worker,) = site.workers()
    before, large = peak_megabytes(worker), message(bulk(5))

    def send(_):
        if door == "smtp":
            return site.send(large).code == 250
        return "X-Spam-Id" in added_headers(MilterClient(site.port("milter")).send(large))

    with ThreadPoolExecutor(30) as senders:
        assert all(senders.map(send, range(30)))

    assert peak_megabytes(worker) - before < 75  # The mail alone is 150.
    assert [without_stamp(it.data) == large for it in next_hop.deliveries] == [True] * (
        30 if door == "smtp" else 0
    )


def test_a_dropped_upload_is_freed_at_once(start_proxy):
    site = start_proxy()
    (worker,) = site.workers()
    before = peak_megabytes(worker)

    for _ in range(15):
        start_upload(site, 10).close()

    assert site.send(message()).code == 250
    assert peak_megabytes(worker) - before < 50


def test_with_no_room_to_spool_large_mail_is_deferred_and_small_mail_flows(make_site, next_hop):
    site = make_site(smtp={"next_hop": next_hop.address}, max_bytes_in_flight=BUDGET)
    with small_disk(site.state_dir, 80), filled_up(site.start().state_dir):
        with start_upload(site, 5.5) as slow:
            assert site.send(message(bulk(7))).code == 452
            assert site.send(message()).code == 250
            assert slow.command(".").code == 250

        assert site.send(message(bulk(9))).code == 250  # Alone, it may pass the budget.
        assert site.metric("refusals_total", limit="max_bytes_in_flight") == 1
        site.kill()


def test_a_worker_that_runs_out_of_memory_is_replaced(start_proxy, next_hop):
    site = start_proxy(trained=True)
    (worker,) = site.workers()
    cap_memory(worker, 20_000_000)
    site.run("refit")  # The new index is larger than that.

    assert site.send(spam(UNSEEN)).code == 250
    wait_for(lambda: not worker.is_running())
    assert site.send(spam(UNSEEN)).code == 250
    assert [verdict_of(it.data) for it in next_hop.deliveries] == ["error", "spam"]
