"""Allow entries behind real OpenDKIM and OpenDMARC, and what doctor says without them."""

from contextlib import ExitStack

import pytest

from nbmilter.cli.doctor.postfix import check_postfix
from tests.samples import header, header_values, message
from tests.servers.daemon import merged
from tests.servers.opendkim import SigningKey, empty_dns, start_opendkim, start_opendmarc
from tests.servers.ports import free_port
from tests.servers.postfix import AFTER_QUEUE, BEFORE_QUEUE, MILTER, XCLIENT, Postfix

TRUST = {"classifier": {"trusted_authserv_ids": ["mx.example.test"]}}
DATED = b"Date: Mon, 4 Jan 2027 10:00:00 +0000\r\n"
DKIM = "mx.example.test; dkim=pass header.d=example.net"
SPF = "mx.example.test; spf=pass smtp.mailfrom=example.net"
DMARC = "mx.example.test; dmarc=pass header.from=example.net"
FORGERIES = [[DKIM], [SPF], [DMARC], [SPF, DKIM], [DMARC, SPF, DKIM], [DKIM.upper()]]
# OpenDKIM does not remove what it cannot parse.
MALFORMED = [
    [f"{DKIM} ("],
    [f"{DKIM}; ;="],
    [DKIM.replace(";", " x y;")],
    [f"{DKIM} x.y=z"],
    [f"{DKIM} header.s=a."],
    [DKIM + " header.s=a" * 20],
    [DKIM + " header.s=" + "a." * 300],
]


@pytest.mark.parametrize(
    ("placement", "opendkim_settings"),
    [(MILTER, None), (AFTER_QUEUE, None), (MILTER, "AuthservID mx.example.test\n")],
    ids=["milter", "after the queue", "OpenDKIM's defaults"],
)
def test_a_signature_counts_under_dmarc_none_and_a_forged_header_does_not(
    start_with_postfix, tmp_path, placement, opendkim_settings
):
    key, dkim_port, dmarc_port = SigningKey(), free_port(), free_port()
    verifiers = f"inet:127.0.0.1:{dkim_port}, inet:127.0.0.1:{dmarc_port}"
    main = f"inbound_milters = {verifiers}, inet:127.0.0.1:10027\nsmtpd_milters = {verifiers}\n"
    postfix, _ = start_with_postfix(
        placement, main=main, policy={"allow": ["example.net"]}, **TRUST
    )

    def deliver(raw):
        # OpenDMARC passes SPF for any client on loopback, so the envelope names another domain.
        assert postfix.send(raw, sender="bounces@other.example").code == 250
        return postfix.take_mail()[0]

    with ExitStack() as running:
        resolver = running.enter_context(empty_dns())
        opendkim = start_opendkim(tmp_path, dkim_port, key, opendkim_settings, resolver)
        running.callback(running.enter_context(opendkim).kill)
        running.callback(
            running.enter_context(start_opendmarc(tmp_path, dmarc_port, resolver)).kill
        )

        signed = deliver(key.sign(message(headers=DATED)))
        assert "dmarc=none" in header_values(signed, "Authentication-Results")[0]
        assert header(signed, "X-Spam-Status").endswith("reason=allowed"), signed.decode()
        for claims in FORGERIES + MALFORMED:
            headers = "".join(f"Authentication-Results: {it}\r\n" for it in claims).encode()
            forged = deliver(message(headers=headers + DATED))
            assert "allowed" not in header(forged, "X-Spam-Status"), forged.decode()


@pytest.mark.parametrize(
    ("placement", "main", "fails"),
    [
        (MILTER, "", True),
        (MILTER, "inbound_milters = inet:127.0.0.1:10027, inet:127.0.0.1:8891", True),
        (MILTER, "inbound_milters = { inet:127.0.0.1:8891, a=b }, inet:127.0.0.1:10027", False),
        (AFTER_QUEUE, "", True),
        (AFTER_QUEUE, "smtpd_milters = inet:127.0.0.1:8891", False),
        (BEFORE_QUEUE, "smtpd_milters = inet:127.0.0.1:8891", True),
        (XCLIENT, "smtpd_milters = inet:127.0.0.1:8891", True),
    ],
)
def test_doctor_fails_where_a_trusted_header_can_only_be_the_senders(
    make_site, monkeypatch, placement, main, fails
):
    postfix = Postfix(placement, main=main).start()
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.config_dir))
    try:
        found = list(check_postfix(make_site(**merged(postfix.filter_settings, TRUST)).settings))
    finally:
        postfix.stop()

    assert any(it.level == "fail" and "forge a pass" in it.text for it in found) == fails
