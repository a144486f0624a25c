"""What `imap sync` lists."""

from tests.imap.conftest import dovecot, make_user  # noqa: F401
from tests.samples import ham


def test_accounts_with_nothing_new_are_only_counted(make_site, dovecot, make_user):  # noqa: F811
    busy, quiet = make_user(), make_user()
    _, uid = busy.receive("INBOX", ham(0))
    site = make_site(imap={"accounts": [dovecot.account(busy), dovecot.account(quiet)]})
    site.run("imap", "sync")
    busy.imap.select_folder("INBOX")
    busy.imap.move([uid], "Junk")

    assert site.run("imap", "sync").stdout.decode().splitlines()[:-1] == [
        f"{busy} on 127.0.0.1:{dovecot.port}: learned 1 spam and 0 ham",
        "1 account had nothing new.",
    ]
    assert len(site.json("imap", "sync")) == 2
