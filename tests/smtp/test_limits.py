"""Past a transport limit comes a clear reply, and other mail keeps flowing."""

import time
from contextlib import ExitStack, suppress

from tests.samples import message
from tests.servers.client import SmtpClient
from tests.servers.ports import wait_for


def test_a_message_past_the_size_limit_is_refused_and_the_session_goes_on(start_proxy, next_hop):
    site = start_proxy(smtp={"max_message_bytes": 10_000, "max_recipients": 2})
    fits = message(b"x" * (10_000 - len(message(b"\r\n"))) + b"\r\n")

    with SmtpClient(site.port()) as client:
        assert "SIZE 10000" in client.extensions
        assert client.send(b"x" + fits) == (552, "5.3.4 Message is larger than 10000 bytes")
        assert [it.code for it in client.begin(["a@x", "b@x", "c@x"])] == [250, 250, 250, 452]
        assert client.data(fits).code == 250

    assert [delivery.recipients for delivery in next_hop.deliveries] == [["a@x", "b@x"]]
    assert site.metric("refusals_total") == 2


def test_connections_past_the_limit_are_told_to_come_back(start_proxy):
    site = start_proxy(smtp={"max_connections": 3})

    with ExitStack() as clients:
        for _ in range(3):
            clients.enter_context(SmtpClient(site.port()))
        assert site.send(message()).code == 421

    wait_for(lambda: site.send(message()).code == 250)


def test_silent_and_dripping_clients_time_out_but_a_steady_upload_does_not(start_proxy, next_hop):
    site = start_proxy(smtp={"idle_seconds": 1})

    with ExitStack() as clients:
        silent, dripping, steady = (clients.enter_context(SmtpClient(site.port())) for _ in "123")
        for client in (dripping, steady):
            client.begin()
            client.command("DATA")
        for _ in range(20):
            with suppress(OSError):
                dripping.socket.sendall(b"x")
            steady.socket.sendall(b"y" * 998 + b"\r\n")
            time.sleep(0.1)

        assert silent.reply() == dripping.reply() == (421, "4.4.2 Timed out")
        assert steady.command(".").code == 250
    assert len(next_hop.deliveries) == 1
