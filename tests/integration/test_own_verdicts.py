"""Two readers of one newsletter, through real Postfix, OpenDKIM and Dovecot."""

from contextlib import ExitStack

import dkim
import pytest

from tests.integration.test_imap_loop import dovecot, push_settings  # noqa: F401
from tests.integration.test_sender_proof import DATED, TRUST
from tests.samples import UNSEEN, ham, header, header_values, message
from tests.servers.opendkim import SigningKey, empty_dns, start_opendkim
from tests.servers.ports import free_port, wait_for
from tests.servers.postfix import AFTER_QUEUE, FOREIGN_CLIENT, MILTER

READERS = ["alice@example.test", "bob@example.test"]


def issue(placement, number):
    name = placement.split()[0].lower()
    headers = f"List-Id: <{name}.example.net>\r\nList-Unsubscribe: <mailto:leave@example.net>\r\n"
    text = ham(UNSEEN + number).partition(b"\r\n\r\n")[2]
    return message(
        text,
        subject=f"Notes, issue {number}",
        author=f"{name}@example.net",
        headers=headers.encode() + DATED,
    ).replace(b"To: alice@example.test", b"To: readers@example.net")


@pytest.mark.parametrize("placement", [MILTER, AFTER_QUEUE])
def test_the_next_issue_is_junk_for_who_junked_one_and_not_for_who_kept_it(
    start_with_postfix,
    dovecot,  # noqa: F811
    push_settings,  # noqa: F811
    tmp_path,
    placement,
):
    key, port = SigningKey(), free_port()
    main = (
        f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp_port}\n"
        f"inbound_milters = inet:127.0.0.1:{port}, inet:127.0.0.1:10027\n"
        f"smtpd_milters = inet:127.0.0.1:{port}\n"
    )
    postfix, site = start_with_postfix(
        placement,
        main=main,
        trained=True,
        imap=push_settings,
        local_domains=["example.test"],
        **TRUST,
    )
    alice, bob = dovecot.log_in("alice"), dovecot.log_in("bob")

    def counts():
        return [len(user.messages(name)) for user in (alice, bob) for name in ("INBOX", "Junk")]

    def send(number):
        """Return how many messages came to Alice's Inbox and Junk, and to Bob's."""
        before = counts()
        assert postfix.send(key.sign(issue(placement, number)), READERS).code == 250
        wait_for(lambda: sum(counts()) == sum(before) + 2, "both deliveries")
        return [now - then for now, then in zip(counts(), before, strict=True)]

    def is_junk_for_alice():
        later = key.sign(issue(placement, 3))
        assert postfix.send(later, READERS[:1]).code == 250
        postfix.settle()
        return "reason=personal" in site.log

    with ExitStack() as running:
        opendkim = start_opendkim(tmp_path, port, key, resolver=running.enter_context(empty_dns()))
        running.callback(running.enter_context(opendkim).kill)

        assert send(1) == [1, 0, 1, 0]
        alice.move(alice.newest("INBOX"), "Junk")
        wait_for(is_junk_for_alice, "her choice to take effect", 15)
        assert send(2) == [0, 1, 1, 0]

    hers, his = alice.messages("Junk")[-1], bob.messages("INBOX")[-1]
    assert header(hers, "X-Spam-Status").endswith("reason=personal")
    assert "reason" not in header(his, "X-Spam-Status")
    assert b"bob@" not in hers and b"alice@" not in his
    for delivered in (hers, his):
        assert header(delivered, "Subject") == "Notes, issue 2"
        assert dkim.verify(delivered, dnsfunc=key.look_up)
        assert sum(FOREIGN_CLIENT in it for it in header_values(delivered, "Received")) == 1
