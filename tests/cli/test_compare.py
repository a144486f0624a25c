"""`compare`, and the other filter's verdict that observe mode keeps for it."""

from tests.samples import UNSEEN, ham, spam
from tests.servers.ports import wait_for

YES, NO = b"X-Spam-Flag: YES\r\n", b"X-Spam-Status: No, score=0.1 required=5.0\r\n"


def test_disagreements_are_listed_and_counted(start_proxy):
    site = start_proxy(trained=True, policy={"observe": True})
    mail = [(YES, spam), (NO, ham), (b"", ham), (NO, spam), (b"", spam), (YES, ham)]
    for number, (header, write) in enumerate(mail):
        site.send(header + write(UNSEEN + number))
    wait_for(lambda: site.json("compare")[0]["compared"] == len(mail))

    (found,) = site.json("compare")

    assert [(it["verdict"], it["other_verdict"]) for it in found.pop("disagreements")] == [
        ("ham", "spam"),
        ("spam", "none"),
        ("spam", "ham"),
    ]
    assert found == {
        "compared": 6,
        "both_spam": 1,
        "neither_spam": 2,
        "only_nbmilter": 2,
        "only_other": 1,
        "without_header": 2,
        "unscored": 0,
    }
    lines = site.run("compare", "--limit", 1).stdout.decode().splitlines()
    assert lines[3] == "Only nbmilter flagged 2, and only the other filter 1."
    assert site.run("compare", "--since", "0s").stdout.startswith(b"No observed mail.")


def test_neither_ordinary_nor_unscored_mail_is_compared(start_proxy, database_url):
    site = start_proxy(database=database_url)
    site.send(YES + spam(0))
    site.reload(policy={"observe": True})
    site.send(YES + spam(1))
    wait_for(lambda: len(site.json("history")) == 2)

    (found,) = site.json("compare")

    assert (found["compared"], found["unscored"], found["disagreements"]) == (0, 1, [])
