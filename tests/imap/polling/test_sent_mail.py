"""Correspondents from Sent folders."""

from nbmilter.memories.correspondence import CorrespondenceMemory, refresh_correspondence
from tests.servers.dovecot import stamped


def written(author, to):
    return f"From: {author}\r\nTo: Someone <{to}>\r\nSubject: Hi\r\n\r\nHello.\r\n".encode()


def test_only_the_users_own_mail_in_sent_makes_anyone_known(learner, alice):
    address = f"{alice}@example.test"
    alice.imap.create_folder("Sent")
    alice.receive("Sent", written(address, "first@example.net"), days_ago=30)
    alice.receive("Sent", written(address, "ancient@example.net"), days_ago=400)
    alice.receive("Sent", written("eve@example.net", "foreign@example.net"))
    alice.receive("Sent", stamped(written(address, "forged@example.net"), "ham"))
    alice.receive(
        "Sent", b"Auto-Submitted: auto-replied\r\n" + written(address, "away@example.net")
    )
    alice.receive("INBOX", written(address, "inbox@example.net"))

    def known():
        learner.sync()
        refresh_correspondence(learner.settings, learner.database)
        facts = CorrespondenceMemory(learner.settings.state_dir).read()
        names = ["first", "ancient", "foreign", "forged", "away", "inbox", "later"]
        return [it for it in names if facts.digests.wrote_to(address, f"{it}@example.net") in facts]

    assert known() == ["first"]
    alice.receive("Sent", written(address, "later@example.net"))
    assert known() == ["first", "later"]
    assert learner.counts == (0, 0)
