"""The shipped Sieve rule that files spam, on real Dovecot."""

import smtplib

import pytest

from tests.samples import SENDER, ham, spam
from tests.servers.dovecot import Dovecot, installed_series, stamped
from tests.servers.dovecot_settings import USERS_OWN_RULES

_POP3_FIELD = {"2.3": "sieve_env_pop3", "2.4": "sieve_environment/pop3"}


@pytest.fixture(scope="module")
def dovecot():
    users = ["alice", f"bob userdb_{_POP3_FIELD[installed_series()]}=yes"]
    server = Dovecot("file-spam", conf=USERS_OWN_RULES, users=users)
    rules = 'require ["fileinto", "mailbox"]; if exists "List-Id" { fileinto :create "Lists"; }'
    (server.folder / "own.sieve").write_text(rules)
    server.run("sievec", server.folder / "nbmilter/nbmilter-file-spam.sieve")
    yield server.start()
    server.stop()


def deliver(dovecot, user, *messages):
    """Return how many messages each of the user's folders then holds."""
    with smtplib.LMTP("127.0.0.1", dovecot.lmtp_port, "mx.example.test") as lmtp:
        for message in messages:
            lmtp.sendmail(SENDER, [f"{user}@example.test"], message)
    reader = dovecot.log_in(user)
    with reader.imap:
        counts = {name: len(reader.messages(name)) for *_, name in reader.imap.list_folders()}
    return {name: count for name, count in counts.items() if count}


def test_flagged_mail_goes_to_junk_before_the_users_own_rules(dovecot):
    listed = b"List-Id: <news.example>\r\n"
    messages = [stamped(ham(0), verdict) for verdict in ("ham", "unsure", "untrained", "error")]
    messages += [stamped(listed + spam(0), "spam"), stamped(listed + ham(1), "ham")]
    messages += [stamped(ham(2) + b"X-Spam-Flag: YES\r\n", "ham")]

    assert deliver(dovecot, "alice", *messages) == {"INBOX": 5, "Junk": 1, "Lists": 1}


def test_a_pop3_user_gets_it_in_inbox(dovecot):
    assert deliver(dovecot, "bob", stamped(spam(0), "spam")) == {"INBOX": 1}
