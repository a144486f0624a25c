"""Conversations with the running proxy, and what reaches the next hop."""

import socket

import pytest

from tests.samples import RECIPIENT, UNSEEN, gtube, ham, header, message, without_stamp
from tests.servers.client import SmtpClient
from tests.servers.daemon import Site
from tests.servers.next_hop import HANG_UP, STALL, NextHop
from tests.servers.ports import wait_for

BOB, POSTMASTER = "bob@example.test", "postmaster@example.test"


@pytest.fixture(scope="module")
def running(trained_state, tmp_path_factory):
    hop = NextHop()
    site = Site(
        tmp_path_factory.mktemp("site"),
        trained_state,
        smtp={"next_hop": hop.address, "end_of_data_seconds": 2, "trusted_networks": ["127.0.0.1"]},
        policy={"quarantine_at": 500},
        local_domains=["example.test"],
    )
    try:
        yield site.start(), hop
    finally:
        site.kill()
        hop.stop()


@pytest.fixture
def site(running):
    return running[0]


@pytest.fixture
def hop(running):
    running[1].reset()
    return running[1]


@pytest.fixture
def client(site, hop):
    with SmtpClient(site.port()) as connected:
        yield connected


def held_with(site, subject):
    return [held for held in site.held() if held["subject"] == subject]


@pytest.mark.parametrize(
    "raw",
    [
        message(b".\r\n..\r\n.x\r\n"),
        message(b"x" * 1_000_000 + b"\r\n"),
        message(bytes(set(range(256)) - {10, 13}) + b"\r\n"),
        message(b".line of a large message\r\n" * 200_000),
        message(b"X-Spam-Flag: YES in the body\r\n"),
        b"Subject: no body\r\n",
        b"\r\nno headers\r\n",
        b"",
    ],
    ids=["dots", "long line", "8-bit", "5 MB", "header in body", "no body", "no headers", "empty"],
)
def test_no_byte_changes_but_our_headers(client, hop, raw):
    assert client.send(raw) == (250, "2.0.0 Queued by the next hop")

    (delivery,) = hop.deliveries
    assert delivery.data.endswith(raw)
    assert without_stamp(delivery.data) == raw
    assert header(delivery.data, "X-Spam-Id")


@pytest.mark.parametrize(
    ("mail", "rcpt"),
    [
        ("MAIL FROM:<>", f"RCPT TO:<{'l' * 100}@example.test>"),
        ('MAIL FROM:<"a..b"@x> RET=HDRS ENVID=Ab+2B', 'RCPT TO:<"a> b"@example.test>'),
        ("MAIL from: <@relay:a@x.> AUTH=<> X-Odd=1", "RCPT TO:<postmaster>"),
        ("MAIL FROM:<jörg@ü.example> SMTPUTF8 BODY=8BITMIME SIZE=9", "RCPT TO:<中@example.test>"),
        ("MAIL FROM:a@x", f"RCPT TO:<b@x> NOTIFY=SUCCESS,DELAY ORCPT=rfc822;{'o' * 490}@x"),
    ],
)
def test_the_envelope_passes_as_it_came(client, hop, mail, rcpt):
    assert client.command(mail).code == client.command(rcpt).code == 250
    assert client.data(message()).code == 250

    assert (hop.deliveries[0].mail, hop.deliveries[0].rcpts) == (mail.encode(), [rcpt.encode()])


def test_one_refused_recipient_does_not_touch_the_others(client, hop):
    hop.answers = {
        "RCPT TO:<gone": "550-5.1.1 No such\r\n550 5.1.1 user",
        "RCPT TO:<full": "452 Full",
    }

    replies = client.begin([RECIPIENT, "gone@example.test", "full@example.test", BOB])

    assert replies[2:4] == [(550, "5.1.1 No such\n5.1.1 user"), (452, "Full")]
    assert client.data(message()).code == 250
    assert [delivery.recipients for delivery in hop.deliveries] == [[RECIPIENT, BOB]]


@pytest.mark.parametrize("stage", ["MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize("refusal", ["450 4.2.0 Later", "554 5.7.1 Never", "421 4.3.2 Closing"])
def test_the_next_hops_refusal_reaches_the_sender(client, hop, stage, refusal):
    hop.answers = {stage: refusal}

    assert client.send(message()) == (int(refusal[:3]), refusal[4:])
    assert hop.deliveries == []


@pytest.mark.parametrize(
    ("stage", "fault"),
    [
        *((stage, HANG_UP) for stage in ("(greeting)", "EHLO", "MAIL", "RCPT", "DATA", ".")),
        ("(greeting)", "554 Go away"),
        ("DATA", "250 Accepted without the message"),
        (".", "354 More"),
        (".", "HTTP/1.1 400 Bad Request"),
        (".", STALL),
    ],
)
def test_mail_is_deferred_when_the_next_hop_fails(site, hop, stage, fault):
    hop.answers = {stage: fault}
    errors = site.metric("next_hop_errors_total")

    assert site.send(message()).code == 451
    assert site.metric("next_hop_errors_total") == errors + 1

    hop.answers = {}
    assert site.send(message()).code == 250
    assert len(hop.deliveries) == 1


def test_while_the_next_hop_is_down_postfix_is_given_no_reason_to_bounce(site, hop):
    hop.stop()
    with SmtpClient(site.port()) as client:
        assert {"SMTPUTF8", "8BITMIME", "DSN"} <= set(client.extensions)
        assert client.send(message()).code == 451

        hop.extensions = ("8BITMIME",)
        hop.start()
        assert client.send(message()).code == 451  # It cannot carry what we have just offered.
    assert site.send(message()).code == 250


def test_a_next_hop_that_drops_us_during_a_slow_upload_is_called_again(client, hop):
    client.begin([RECIPIENT, BOB])
    hop.drop_connections()

    assert client.data(message()).code == 250
    assert [delivery.recipients for delivery in hop.deliveries] == [[RECIPIENT, BOB]]


def test_only_what_the_next_hop_can_carry_is_offered(site, hop):
    xforward = "XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE"
    hop.extensions = ("8BITMIME", "SIZE 1000000", "CHUNKING", "AUTH PLAIN", "STARTTLS")
    with SmtpClient(site.port()) as client:
        assert set(client.extensions) == {"8BITMIME", "SIZE 1000000", xforward}
        assert client.command("XFORWARD ADDR=192.0.2.7").code == 250
        assert client.send(message()).code == 250
        assert client.command("AUTH PLAIN AGEAYg==").code == 500
    assert hop.deliveries[0].xforward == []


def test_the_size_limit_is_never_below_the_next_hops(client):
    assert "SIZE 104857600" in client.extensions
    assert client.command("MAIL FROM:<a@x> SIZE=104857601").code == 552
    assert client.command("MAIL FROM:<a@x> SIZE=104857600").code == 250


def test_mail_that_the_next_hop_could_never_take_is_not_held(site, hop):
    hop.extensions = ("SIZE 5000",)

    assert site.send(gtube(b"x" * 5000 + b"\r\n", subject="Too large")).code == 552
    assert held_with(site, "Too large") == []


def test_xforward_is_passed_on_for_one_message(client, hop):
    client.command("XFORWARD NAME=mx.example.net addr=192.0.2.7 PORT=4711")
    client.command("XFORWARD HELO=a+20b IDENT=4ABC")
    client.send(message())
    client.send(message())

    assert [delivery.xforward for delivery in hop.deliveries] == [
        [b"XFORWARD NAME=mx.example.net ADDR=192.0.2.7 HELO=a+20b"],
        [],
    ]


def test_a_whole_session_may_be_sent_at_once(site, hop):
    transaction = b"MAIL FROM:<a@x>\r\nRCPT TO:<b@x>\r\nDATA\r\n" + message() + b".\r\n"
    with SmtpClient(site.port()) as client:
        client.socket.sendall(transaction * 2 + b"QUIT\r\n")
        client.socket.shutdown(socket.SHUT_WR)

        assert [client.reply().code for _ in range(9)] == [250, 250, 354, 250] * 2 + [221]
    assert [without_stamp(delivery.data) for delivery in hop.deliveries] == [message()] * 2


@pytest.mark.parametrize("false_end", [b"\n.\n", b"\n.\r\n", b"\r.\r", b"\r\n.\n", b"\r.\r\n"])
def test_a_dot_between_stray_line_ends_does_not_split_a_message(client, hop, false_end):
    smuggled = b"MAIL FROM:<boss@x>\r\nRCPT TO:<b@x>\r\nDATA\r\nSubject: forged\r\n\r\nPay.\r\n"
    client.begin()
    client.command("DATA")

    assert client.command(message(b"Before" + false_end + smuggled) + b".").code == 250
    (delivery,) = hop.deliveries
    assert delivery.data.endswith(smuggled)
    assert delivery.data.count(b"\r") == delivery.data.count(b"\n") == delivery.data.count(b"\r\n")


def test_a_command_cannot_carry_another(client):
    assert client.command(b"MAIL FROM:<a@x>\rRSET").code == 501
    assert client.command(b"XFORWARD NAME=a\rRSET").code == 501
    assert client.command(b"EHLO a\rRSET").code == 501


def test_commands_out_of_order_are_refused(site, hop):
    with SmtpClient(site.port(), hello=False) as client:
        dialogue = [
            ("MAIL FROM:<a@x>", 503),
            ("HELO client", 250),
            ("RCPT TO:<b@x>", 503),
            ("DATA", 503),
            ("MAIL TO:<a@x>", 501),
            ("MAIL FROM:<a@x>", 250),
            ("MAIL FROM:<a@x>", 503),
            ("DATA", 554),
            ("NOOP " + "x" * 5000, 500),
            ("RSET", 250),
        ]
        assert [(line, client.command(line).code) for line, _ in dialogue] == dialogue
        assert client.send(message()).code == 250


def test_a_client_that_hangs_up_mid_message_delivers_nothing(site, hop):
    with SmtpClient(site.port()) as client:
        client.begin()
        client.command("DATA")
        client.socket.sendall(message(subject="Half"))

    assert site.send(message(subject="Whole")).code == 250
    assert [header(delivery.data, "Subject") for delivery in hop.deliveries] == ["Whole"]


def test_only_trusted_networks_are_served(site, hop):
    assert site.send(message(), source="127.0.0.9").code == 421
    assert hop.deliveries == []


def test_a_ham_status_has_no_yes_in_it(client, hop):
    client.send(ham(UNSEEN))

    stamp = hop.deliveries[0].data.removesuffix(ham(UNSEEN))
    assert b"verdict=ham" in stamp
    assert b"yes" not in stamp.lower()


@pytest.mark.parametrize(
    "recipient",
    ["Postmaster@example.test", "abuse+web@example.test", "postmaster", "a@elsewhere.example"],
)
def test_mail_for_role_addresses_and_other_domains_is_never_held(client, hop, recipient):
    assert client.send(gtube(), [recipient]).code == 250

    assert header(hop.deliveries[0].data, "X-Spam-Flag") == "YES"


def test_a_release_restores_the_bytes_and_the_envelope(site, client, hop):
    raw = gtube(b".\r\n..\r\n.x\r\n\xe9\xff\x00\r\n", subject="Restored")
    client.command('MAIL FROM:<"a..b"@x> SIZE=300 BODY=8BITMIME RET=FULL')
    client.command(f"RCPT TO:<{RECIPIENT}> NOTIFY=NEVER")
    assert client.data(b"X-Spam-Flag: YES\r\n" + raw).code == 250
    assert hop.deliveries == []

    (held,) = held_with(site, "Restored")
    assert site.run("quarantine", "show", "--raw", held["id"]).stdout == raw
    site.run("quarantine", "release", "--no-learn", held["id"])

    (delivery,) = hop.deliveries
    assert without_stamp(delivery.data) == raw
    assert header(delivery.data, "X-Spam-Flag") is None
    assert delivery.mail == b'MAIL FROM:<"a..b"@x> BODY=8BITMIME RET=FULL'
    assert delivery.rcpts == [b"RCPT TO:<alice@example.test> NOTIFY=NEVER"]
    assert site.run("quarantine", "release", held["id"], check=False).returncode == 1
    assert len(hop.deliveries) == 1


def test_a_failed_release_keeps_the_copies_that_were_not_delivered(site, client, hop):
    client.send(gtube(subject="Kept"), [RECIPIENT, BOB])
    release = ("quarantine", "release", "--no-learn", held_with(site, "Kept")[0]["id"])

    hop.answers = {".": "451 4.3.0 Not now"}
    assert b"451 4.3.0 Not now" in site.run(*release, check=False).stderr
    assert held_with(site, "Kept")[0]["recipients"] == [RECIPIENT, BOB]

    hop.answers = {"RCPT TO:<bob": "452 4.2.2 Mailbox full"}
    assert site.run(*release, check=False).returncode == 1
    assert held_with(site, "Kept")[0]["recipients"] == [BOB]

    hop.answers = {}
    site.run(*release)
    assert [delivery.recipients for delivery in hop.deliveries] == [[RECIPIENT], [BOB]]


def test_held_copies_are_withdrawn_if_forwarding_to_the_rest_fails(site, client, hop):
    hop.answers = {".": "451 4.3.0 Not now"}
    assert client.send(gtube(subject="Split"), [RECIPIENT, POSTMASTER]).code == 451
    assert held_with(site, "Split") == []

    hop.answers = {}
    assert client.send(gtube(subject="Split"), [RECIPIENT, POSTMASTER]).code == 250
    assert [delivery.recipients for delivery in hop.deliveries] == [[POSTMASTER]]
    assert [held["recipients"] for held in held_with(site, "Split")] == [[RECIPIENT]]


def test_the_message_after_a_held_one_has_only_its_own_recipients(client, hop):
    assert client.send(gtube()).code == client.send(message(), [BOB]).code == 250

    assert [delivery.recipients for delivery in hop.deliveries] == [[BOB]]


def test_a_message_is_one_log_line_whatever_its_addresses_hold(site, client, hop):
    client.send(message(), sender='"a verdict=spam \x1b[2J"@x')

    id = header(hop.deliveries[0].data, "X-Spam-Id")
    (line,) = wait_for(lambda: [line for line in site.log.splitlines() if id in line])
    assert r'from="\"a verdict=spam �[2J\"@x"' in line
