"""Real mail that comes through a mailbox teaches as well as it does from files."""

from sklearn.metrics import roc_auc_score

from nbmilter.mail.files.mailboxes import read_messages
from tests.samples import write_folder
from tests.servers.dovecot import Dovecot


def test_imap_sync_gives_the_accuracy_of_learn(spamassassin_corpus, make_site, tmp_path):
    half = len(spamassassin_corpus) // 2
    taught, unseen = spamassassin_corpus[:half], spamassassin_corpus[half:]
    mail = {
        label: [raw for _, raw in read_messages(str(path) for it, path in taught if it == label)]
        for label in ("spam", "ham")
    }
    dovecot = Dovecot(users=["alice"])
    dovecot.fill("alice", "Junk", mail["spam"], flags="")
    dovecot.fill("alice", "INBOX", mail["ham"])
    by_imap, by_hand = make_site(imap={"accounts": [dovecot.account("alice")]}), make_site()
    dovecot.start()
    try:
        by_imap.run("imap", "sync")
    finally:
        dovecot.stop()
    spam, ham = (write_folder(tmp_path / label, messages) for label, messages in mail.items())
    by_hand.run("learn", "--spam", spam, "--ham", ham)

    def measure(site):
        labels = {str(path): label for label, path in unseen}
        results = site.json("check", *labels)
        is_spam = [labels[it["source"].partition(":")[0]] == "spam" for it in results]
        flagged = [it["verdict"] == "spam" for it in results]
        [status] = site.json("status")
        return {
            "lessons": (status["ready"], status["spam"], status["ham"]),
            "misranked %": 100 - 100 * roc_auc_score(is_spam, [it["score"] for it in results]),
            "ham flagged": sum(said > truth for said, truth in zip(flagged, is_spam, strict=True)),
            "spam missed": sum(said < truth for said, truth in zip(flagged, is_spam, strict=True)),
        }

    ours, reference = measure(by_imap), measure(by_hand)

    print(f"imap sync: {ours}\nlearn:     {reference}")
    assert ours["lessons"] == reference["lessons"]
    # The same lessons are weighed in another order, which moves a few messages near the line.
    assert ours["misranked %"] <= reference["misranked %"] + 0.02
    assert ours["ham flagged"] <= reference["ham flagged"] + 2
    assert ours["spam missed"] <= reference["spam missed"] + 10


def test_newsletters_that_lie_unread_are_learned(spamassassin_corpus, make_site):
    hard = [path for _, path in spamassassin_corpus if path.name.startswith("hard-ham")]
    unread, unseen = hard[::2], hard[1::2]
    dovecot = Dovecot(users=["alice"])

    def fill(folder, paths, flags):
        dovecot.fill("alice", folder, (raw for _, raw in read_messages(map(str, paths))), flags)

    rest = [(label, path) for label, path in spamassassin_corpus if path not in hard]
    fill("INBOX", unread, "")
    fill("Junk", [path for label, path in rest if label == "spam"], "")
    fill("Archive", [path for label, path in rest if label == "ham"], "S")
    site = make_site(imap={"accounts": [dovecot.account("alice")]})
    dovecot.start()
    try:
        site.run("imap", "sync")
    finally:
        dovecot.stop()

    flagged = sum(it["verdict"] == "spam" for it in site.json("check", *unseen))

    print(f"{flagged} of {len(unseen)} flagged; {site.json('status')[0]['ham']} ham lessons")
    assert len(unseen) == 125
    assert flagged <= 0.08 * len(unseen)
