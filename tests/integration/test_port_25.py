"""The proxy in front of Postfix, facing strangers."""

import re
import ssl
import time
from contextlib import ExitStack

import pytest
import trustme

from tests.samples import header_values, message
from tests.servers.client import SmtpClient
from tests.servers.ports import wait_for
from tests.servers.postfix import FOREIGN_CLIENT, PROXY_PROTOCOL, XCLIENT

OUTSIDE = ["someone@elsewhere.example"]


def write_certificate(path):
    issued = trustme.CA().issue_cert("mx.example.test")
    issued.private_key_and_cert_chain_pem.write_to_path(path)
    return issued.cert_chain_pems[0].bytes().decode()


def start_tls(client):
    assert client.command("STARTTLS").code == 220
    client.wrap_in_tls()
    client.hello()


@pytest.mark.parametrize("placement", [PROXY_PROTOCOL, XCLIENT])
def test_postfix_and_the_reader_see_the_real_client(start_with_postfix, placement, tmp_path):
    write_certificate(tmp_path / "tls.pem")
    postfix, site = start_with_postfix(placement, smtp={"tls_certificate": f"{tmp_path}/tls.pem"})

    with SmtpClient(site.port(), FOREIGN_CLIENT) as client:
        assert client.command("XFORWARD ADDR=127.0.0.1").code == 550
        assert client.command("XCLIENT ADDR=127.0.0.1").code == 500
        start_tls(client)
        assert not {"STARTTLS", "AUTH", "XFORWARD"} & {it.split()[0] for it in client.extensions}
        assert client.send(message(b"x" * 3_000_000 + b"\r\n")).code == 250

    (delivered,) = postfix.take_mail()
    theirs, ours = header_values(delivered, "Received")
    assert theirs.startswith(f"from client.example.net (unknown [{FOREIGN_CLIENT}])")
    assert re.match(
        rf"from client.example.net \(unknown \[{FOREIGN_CLIENT}]\)\s+"
        r"by filter.example.test \(nbmilter\) with ESMTPS;\s+\w{3}, \d",
        ours,
    )
    assert header_values(delivered, "Message-Id") == []  # Postfix completes only local mail.


@pytest.mark.parametrize(
    ("pass_client", "is_strict"), [("proxy", "no"), ("proxy", "yes"), ("xclient", "yes")]
)
def test_mail_is_deferred_when_postfix_cannot_be_told_the_client(
    start_with_postfix, pass_client, is_strict
):
    main = f"smtpd_forbid_unauth_pipelining = {is_strict}"
    postfix, site = start_with_postfix(PROXY_PROTOCOL, main=main)
    trusting_listener = f"127.0.0.1:{postfix.ports[10026]}"
    site.reload(smtp={"pass_client": pass_client, "next_hop": trusting_listener})

    assert postfix.send(message(), OUTSIDE).code == 451
    assert postfix.send(message()).code == 451
    assert "status=sent" not in postfix.log


def test_a_refused_xclient_ends_the_session_with_the_next_hop(start_proxy, next_hop):
    next_hop.extensions = ("XCLIENT NAME ADDR",)
    next_hop.answers = {"XCLIENT": "550 5.7.0 Insufficient authorization"}
    site = start_proxy(smtp={"pass_client": "xclient"})

    assert site.send(message(), OUTSIDE, source=FOREIGN_CLIENT).code == 451
    assert next_hop.deliveries == []


def test_commands_sent_before_starttls_are_dropped(start_proxy, tmp_path):
    write_certificate(tmp_path / "tls.pem")
    site = start_proxy(smtp={"tls_certificate": f"{tmp_path}/tls.pem"})

    with SmtpClient(site.port()) as client:
        client.begin()
        assert client.command("STARTTLS\r\nEHLO injected\r\nMAIL FROM:<boss@x>").code == 220
        client.wrap_in_tls()

        assert client.command("RCPT TO:<b@x>") == (503, "5.5.1 Need MAIL command")
        assert client.command("MAIL FROM:<a@x>") == (503, "5.5.1 Send EHLO first")


def test_a_failed_handshake_frees_its_place(start_proxy, tmp_path):
    write_certificate(tmp_path / "tls.pem")
    site = start_proxy(smtp={"tls_certificate": f"{tmp_path}/tls.pem", "max_connections": 1})

    with SmtpClient(site.port()) as client:
        client.command("STARTTLS")
        client.socket.sendall(b"This is no handshake.\r\n" * 20)
        wait_for(lambda: site.send(message()).code == 250)

    assert "Traceback" not in site.log


def test_sighup_brings_in_a_renewed_certificate(start_proxy, tmp_path):
    def presented():
        with SmtpClient(site.port()) as client:
            start_tls(client)
            return ssl.DER_cert_to_PEM_cert(client.socket.getpeercert(binary_form=True))

    old = write_certificate(tmp_path / "tls.pem")
    site = start_proxy(smtp={"tls_certificate": f"{tmp_path}/tls.pem"})
    (tmp_path / "tls.pem").write_text("half written")
    site.reload()
    assert presented() == old

    new = write_certificate(tmp_path / "tls.pem")
    site.reload()
    wait_for(lambda: presented() == new)


def test_one_noisy_stranger_does_not_shut_out_the_rest(start_with_postfix):
    limits = {"trusted_networks": ["127.0.0.1"], "max_connections_per_client": 2, "max_errors": 3}
    postfix, site = start_with_postfix(PROXY_PROTOCOL, smtp=limits)

    with ExitStack() as clients:
        noisy = [clients.enter_context(SmtpClient(site.port(), FOREIGN_CLIENT)) for _ in "123"]
        trusted = [clients.enter_context(SmtpClient(site.port())) for _ in "123"]

        assert [client.greeting.code for client in noisy + trusted] == [
            220,
            220,
            421,
            220,
            220,
            220,
        ]
        assert [noisy[0].command("DATA").code for _ in range(4)] == [503, 503, 503, 421]
        assert [trusted[0].command("DATA").code for _ in range(4)] == [503] * 4
        assert postfix.send(message(), source="127.0.0.10").code == 250


def test_postfixs_refusal_of_a_client_is_passed_on_and_is_no_outage(start_with_postfix):
    refusing = "smtpd_delay_reject = no\nsmtpd_client_restrictions = permit_mynetworks, reject\n"
    postfix, site = start_with_postfix(PROXY_PROTOCOL, main=refusing)

    assert postfix.send(message()).code == 554
    assert site.metric("next_hop_errors_total") == 0


def test_an_idle_tls_client_does_not_spoil_a_graceful_stop(start_proxy, tmp_path):
    write_certificate(tmp_path / "tls.pem")
    site = start_proxy(smtp={"tls_certificate": f"{tmp_path}/tls.pem"})

    with SmtpClient(site.port()) as idle, SmtpClient(site.port()) as busy:
        start_tls(idle)
        busy.begin()
        site.process.terminate()
        assert idle.reply().code == 421
        time.sleep(0.3)  # The worker tells its connections to leave several times meanwhile.

        assert busy.data(message()).code == 250
        assert site.process.wait(30) == 0
    assert "Traceback" not in site.log
