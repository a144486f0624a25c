"""Mail built to exhaust a filter, under a cap on memory and on CPU time."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from nbmilter.mail.wire import to_crlf
from tests.mail.reading.formats.test_attachments import pdf, with_file
from tests.samples import UNSEEN, ham, message, verdict_of
from tests.servers.client import SmtpClient
from tests.servers.milter_client import MilterClient, added_headers
from tests.servers.ports import free_port

_MORE_MEMORY = 900 << 20  # Address space, of which each thread's stack and heap reserve 72 MB.
_CPU_SECONDS = 30


def multipart(boundary):
    return b"Content-Type: multipart/mixed; boundary=%d\r\n" % boundary


def html(markup):
    return message(markup + b"\r\n", headers=b"Content-Type: text/html\r\n")


HOSTILE = {
    "deep nesting": lambda: b"".join(multipart(n) + b"\r\n--%d\r\n" % n for n in range(20_000)),
    "nested messages": lambda: b"Content-Type: message/rfc822\r\n\r\n" * 50_000,
    "100,000 parts": lambda: message(b"--0\r\n\r\nx\r\n" * 100_000, headers=multipart(0)),
    "a 10 MB header": lambda: message(subject="=?utf-8?q?a?=\r\n " * 650_000),
    "500,000 headers": lambda: message(headers=b"Date: x\r\nFrom: (\r\n" * 250_000),
    "100,000 forged headers": lambda: message(headers=b"X-Spam-Flag: NO\r\n" * 100_000),
    "a 30 MB line": lambda: message(b"x" * 30_000_000 + b"\r\n"),
    "nested HTML": lambda: html(b"<div><b><table><td>" * 200_000),
    "HTML that copies itself": lambda: html(
        b"<select><selectedcontent></selectedcontent><option selected><object>" * 40 + b"x"
    ),
    "a header name of 1 MB": lambda: message(headers=b"a" * 1_050_000 + b": x\r\n"),
    "encoded words without an end": lambda: message(
        b"--0\r\nContent-Type: a/b; name=" + b" =?a?q?x?=x" * 99 + b"?=x" * 300_000 + b"\r\n",
        headers=multipart(0),
    ),
    "attribute names without end": lambda: html(
        b"".join(b"<p %b>" % b" ".join(b"a%dx%d" % (n, m) for m in range(50)) for n in range(2000))
    ),
    "a style sheet for every element": lambda: html(
        b"<style>%b</style>" % (b"div div b div{display:none}" * 300) + b"<div>" * 3000
    ),
    "a PDF that unpacks to 70 MB": lambda: to_crlf(
        with_file(pdf(b"0 0 m 9 9 l S " * 5_000_000), "application/pdf")
    ),
    "one word": lambda: html(b"&#x41;" * 500_000),
}


@pytest.fixture
def capped(start_proxy):
    site = start_proxy(
        trained=True,
        milter={"listen": f"127.0.0.1:{free_port()}"},
        policy={"block": ["blocked.example"]},
    )
    (worker,) = site.workers()
    worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + _MORE_MEMORY,) * 2)
    worker.rlimit(psutil.RLIMIT_CPU, (_CPU_SECONDS,) * 2)
    yield site
    assert site.workers() == [worker], site.log


def test_each_gets_a_verdict_and_passes_whole_while_other_mail_flows(capped, next_hop):
    with ThreadPoolExecutor(1) as pool:
        for name, build in HOSTILE.items():
            raw = build()
            hostile = pool.submit(capped.send, raw, ["target@example.test"])
            while not hostile.done():
                assert capped.send(ham(UNSEEN)).code == 250

            assert hostile.result().code == 250, name
            (delivery,) = [it for it in next_hop.deliveries if it.recipients[0].startswith("tar")]
            assert verdict_of(delivery.data[:1000]) in ("ham", "unsure", "spam"), name
            assert delivery.data.endswith(raw.replace(b"X-Spam-Flag: NO\r\n", b"")), name
            next_hop.deliveries.clear()
            with MilterClient(capped.port("milter")) as client:
                answer = client.send(raw)
            if "forged" in name:
                assert answer == [(b"y", b"552 5.3.4 More than 1000 X-Spam headers\0")]
            else:
                assert "verdict=error" not in added_headers(answer)["X-Spam-Status"], name


def test_an_endless_line_is_refused_without_being_kept(capped):
    with SmtpClient(capped.port()) as client:
        client.begin()
        client.command("DATA")
        for _ in range(1000):
            client.socket.sendall(bytes(1 << 20))
        assert client.command("\r\n.").code == 552
        assert client.command(b"NOOP " + bytes(50 << 20)).code == 500
        assert client.send(message()).code == 250
