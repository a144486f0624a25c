"""Protected names, rules and subject tags, through real Postfix and Dovecot."""

from email import message_from_bytes, policy

import pytest

from tests.filtering.signals.test_local_rules import with_part
from tests.integration.test_imap_loop import dovecot, push_settings  # noqa: F401
from tests.samples import gtube, header, message, verdict_of
from tests.servers.ports import wait_for
from tests.servers.postfix import BEFORE_QUEUE, FOREIGN_CLIENT, MILTER

ALICE, BOB, CAROL = (f"{name}@example.test" for name in ("alice", "bob", "carol"))


def subject_of(raw):
    [subject] = message_from_bytes(raw, policy=policy.default).get_all("Subject")
    return subject


@pytest.mark.parametrize("placement", [MILTER, BEFORE_QUEUE])
def test_each_recipient_gets_their_own_tag_on_what_local_policy_flags(
    start_with_postfix, placement
):
    chosen = {
        "subject_tag": "[SPAM]",
        "quarantine_at": 10,
        "thresholds": {BOB: {"subject_tag": "[Verdächtig]"}, CAROL: {"subject_tag": None}},
        "protect": ["Pat Doe <pat@example.test>"],
        "rules": [{"attachment_name": "*.exe", "client": FOREIGN_CLIENT, "points": 6}],
        "block": ["offers@example.net"],
    }
    postfix, site = start_with_postfix(placement, policy=chosen, local_domains=["example.test"])

    def delivered(raw, **envelope):
        assert postfix.send(raw, **envelope).code == 250
        [arrived] = postfix.take_mail()
        return arrived

    forged = message(
        author="Pat Doe <pat@example.net>", subject="=?utf-8?q?Gr=C3=BC=C3=9Fe?=\r\n you"
    )
    assert postfix.send(forged, [ALICE, BOB, CAROL]).code == 250
    wait_for(lambda: site.log.count("a copy was delivered") == 2, "the separate copies")
    copies = [it for name in ("alice", "bob", "carol") for it in postfix.take_mail(name)]
    subjects = ["[SPAM] Grüße you", "[Verdächtig] Grüße you", "Grüße you"]
    assert list(map(subject_of, copies)) == subjects
    assert all(header(it, "X-Spam-Status").endswith("reason=impersonation") for it in copies)
    assert subject_of(delivered(message(author="Pat Doe <pat@example.test>"))) == "A note"

    program = with_part("Content-Type: application/octet-stream; name=a.exe")
    assert subject_of(delivered(program.replace(b"Subject: A note\r\n", b""))) == "[SPAM]"
    assert subject_of(delivered(program.replace(b"A note", b"[SPAM] A note"))) == "[SPAM] A note"
    claims_the_client = b"Received: from x ([%b])\r\n%b" % (FOREIGN_CLIENT.encode(), program)
    assert verdict_of(delivered(claims_the_client, source="127.0.0.8")) == "untrained"

    assert postfix.send(message(), sender="prvs=1234abcd12=offers@example.net").code == 250
    [held] = site.held()
    site.run("quarantine", "release", held["id"])
    [released] = postfix.take_mail()
    assert (subject_of(released), header(released, "X-Spam-Subject-Tag")) == ("A note", None)


def test_rescuing_tagged_mail_corrects_the_lesson_of_the_untagged(
    start_with_postfix,
    dovecot,  # noqa: F811
    push_settings,  # noqa: F811
):
    main = f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp_port}\n"
    postfix, site = start_with_postfix(
        MILTER, main=main, imap=push_settings, policy={"subject_tag": "Werbung!"}
    )
    alice, sent = dovecot.log_in("alice"), gtube(subject="A long\r\n\tsubject")
    site.run("learn", "--spam", "-", input=sent)

    assert postfix.send(sent).code == 250
    [junked] = wait_for(lambda: alice.messages("Junk"), "delivery")
    assert subject_of(junked) == "Werbung! A long\tsubject"
    alice.move(alice.newest("Junk"), "INBOX")

    wait_for(lambda: site.metric("lessons", label="ham") == 1, "her correction")
    assert site.json("status")[0]["spam"] == 0
