"""What the postmaster types and reads: the settings, `imap sync` and `doctor`'s findings."""

import re

import pytest
import yaml

from nbmilter.config.loading import settings_from
from nbmilter.errors import SettingsError
from nbmilter.imap.diagnosis import diagnose
from tests.samples import ham, spam
from tests.servers.daemon import CHECKOUT
from tests.servers.ports import free_port

ACCOUNT = {"host": "mail.example.org", "username": "alice", "password_file": "/etc/alice"}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"tls": "none"}, "in the clear"),
        ({"tls": "ssl"}, "tls: expected one of implicit, none, starttls"),
        ({"host": "imaps://mail.example.org"}, "host: expected a name or an address"),
        ({"port": 70_000}, "port: expected `int` <= 65535"),
        ({"password": "hunter2"}, "password: unknown key"),
        ({"password_file": None}, "one of password_file and token_command"),
        ({"users_file": "a", "users_command": ["b"]}, "only one of"),
        ({"users_command": "doveadm user '*'"}, "users_command: expected `array"),
        ({"users_file": "a", "user": "b"}, "without user"),
        ({"username": "alice\r\nA LOGOUT"}, "expected a user name"),
        ({"folders": {"junk": ["X"], "archive": ["X"]}}, "'X' is named twice"),
        ({"folders": {"spam": ["X"]}}, "expected one of junk, archive"),
    ],
)
def test_a_bad_account_is_refused_with_its_place(changes, complaint):
    with pytest.raises(SettingsError, match=r"^imap\.accounts\[0\]") as refusal:
        settings_from({"imap": {"accounts": [ACCOUNT | changes]}})

    assert complaint in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_the_push_socket_cannot_be_a_port():
    with pytest.raises(SettingsError, match="expected unix:/PATH"):
        settings_from({"imap": {"push_listen": "127.0.0.1:2000"}})


def test_the_guides_settings_are_valid():
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", (CHECKOUT / "docs/imap.md").read_text())

    assert len(blocks) > 2
    assert all(settings_from(yaml.safe_load(block)).imap.is_used for block in blocks)


def test_sync_reports_each_account_and_fails_if_one_does(make_site, dovecot, alice):
    dovecot.fill(alice, "Junk", map(spam, range(200)))
    dovecot.fill(alice, "INBOX", map(ham, range(210)))
    accounts = [dovecot.account(alice), dovecot.account("bob", port=free_port())]
    site = make_site(imap={"accounts": accounts})

    [preview] = site.json("imap", "sync", "--dry-run", "--user", alice)
    done = site.run("imap", "sync", check=False)

    assert (preview["user"], preview["spam"], preview["ham"]) == (alice.name, 200, 210)
    assert done.stdout.decode().splitlines() == [
        f"{alice} on 127.0.0.1:{dovecot.port}: learned 200 spam and 210 ham (first sync)",
        "The model has 200 spam and 210 ham, and is ready.",
    ]
    assert done.returncode == 1
    assert re.match(r"bob on \S+: cannot connect: Connection refused", done.stderr.decode())
    assert site.json("undo", "--user", alice) == [{"undone": 410}]


def test_sync_without_accounts_says_what_to_set(make_site):
    done = make_site().run("imap", "sync", check=False)

    assert (done.returncode, b"imap.accounts" in done.stderr) == (1, True)


def test_doctor_shows_the_folders_and_what_to_fix(learner, dovecot, alice, make_user, tmp_path):
    bare = make_user(())
    alice.imap.create_folder("Projects")
    learner.configure(
        dovecot.master_account(tmp_path / "users", [alice]),
        dovecot.account(bare, folders={"junk": ["Spamm"]}),
        dovecot.account("carol", port=dovecot.tls_port, tls="implicit"),
        dovecot.account("master", users_file=str(tmp_path / "missing")),
    )

    findings = list(diagnose(learner.settings))

    assert [(it.level, it.text.split(": ")[1]) for it in findings] == [
        ("fail", "No such file or directory"),
        ("ok", "trying 1 of 1 listed"),
        ("ok", "spam from Junk; ham from INBOX, Archive; rescues to Projects"),
        ("ok", "ham from INBOX"),
        ("warn", "no Junk folder"),
        ("warn", "there is no folder Spamm"),
        ("fail", "the certificate is not trusted"),
    ]
    assert all(it.fix for it in findings if it.level != "ok")
