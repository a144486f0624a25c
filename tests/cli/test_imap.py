"""What `imap sync` lists."""

from tests.imap.conftest import dovecot  # noqa: F401
from tests.samples import spam


def test_accounts_with_nothing_new_are_only_counted(make_site, dovecot):  # noqa: F811
    for user in ("carol", "dave"):
        dovecot.fill(user, "Junk", [spam(0)])
    site = make_site(imap={"accounts": [dovecot.account("carol"), dovecot.account("dave")]})
    site.run("imap", "sync")

    assert site.run("imap", "sync").stdout.decode().splitlines()[:-1] == [
        "2 accounts had nothing new."
    ]
    assert len(site.json("imap", "sync")) == 2
