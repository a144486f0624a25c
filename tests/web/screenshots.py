"""Photograph every page, on invented mail: `python -m tests.web.screenshots FOLDER`.

`desktop-held.png` is the README's picture. `domain/` has what a domain's operator sees.
"""

import math
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from types import SimpleNamespace

from nbmilter.config.loading import settings_from
from nbmilter.config.values import DAY
from nbmilter.filtering.filter import Filter
from nbmilter.learning.content import lesson_content_of
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.extract import pack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.ids import new_id
from nbmilter.memories.sender_rules import refresh_snapshot
from nbmilter.quarantine.digests.sending import DigestRun
from nbmilter.records import Label, SenderRule, Vote, VoteRank
from nbmilter.store.domains import Domains
from nbmilter.store.history import HistoryEntry, HistoryStore, KeptExtract
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.opening import open_database
from nbmilter.store.traffic import count_traffic
from nbmilter.store.web.accounts import OperatorStore
from nbmilter.web.accounts import Accounts
from tests import samples
from tests.conftest import teach_samples
from tests.web.browser import DESKTOP, PHONE, chromium
from tests.web.support import PASSWORD, PageServer, bodies_of, hold, link_in
from tests.web.traffic import arrive

PEOPLE = [f"{name}@example.org" for name in ("alice", "bob", "carol", "accounts")]
MIXED = samples.message(
    "<p>Hi Alice,</p><p>Congratulations, your team has been selected to receive an exclusive "
    "offer on luxury watches.</p><p>I have read the quarterly budget, and finance will agree: "
    "this is the lowest price, satisfaction guaranteed, shipped overnight.</p><p>Stock is limited. "
    '<a href="http://rewards.example.com/offer">Click here to claim</a> before it expires, or send '
    "your bank details today.</p><p>Thanks,<br>The Rewards Club</p>\r\n",
    subject="Last chance: claim your team bonus",
    author="REWARDS CLUB <vip@rewards.example.com>",
    headers=b"Content-Type: text/html; charset=utf-8\r\n",
).replace(samples.RECIPIENT.encode(), PEOPLE[0].encode())


def invent_a_week(settings, trainer):
    """Judge invented mail with the real filter; people then label some of it."""
    database, random, filter = trainer.ledger.database, Random(1), Filter(settings)
    entries, extracts, teachings = [], [], []
    for number in range(samples.UNSEEN, samples.UNSEEN + 6000):
        age = random.uniform(60, 7 * DAY)
        at, label = time.time() - age, Label.SPAM if random.random() < 0.3 else Label.HAM
        if label is Label.HAM and random.random() > 0.55 - 0.45 * math.cos(at / DAY * math.tau):
            continue
        message = samples.spam(number) if label is Label.SPAM else samples.ham(number)
        it, to, id = filter.judge(message), random.choice(PEOPLE), new_id(at)
        sender = it.extract.sender.partition("<")[2].rstrip(">")
        if it.action == "quarantine" and age < DAY / 3:
            id = hold(database, message, [to], it.score, age, sender)
        captions = (sender, to, it.extract.sender, it.extract.subject)
        outcome = (it.verdict, it.action, it.score, "", f"4F{number:X}C", "250 2.0.0 Ok")
        entries.append(HistoryEntry(id, at, *captions, *outcome))
        extracts.append(KeptExtract(id, message_identity(message), pack(it.extract)))
        if random.random() < 0.05:
            vote = Vote(label, to, "imap", VoteRank.CORRECTION, at)
            teachings.append((lesson_content_of(message, it.verdict), vote))
    HistoryStore(database).add(entries, extracts)
    count_traffic(database, entries)
    trainer.teach(teachings)
    SenderRuleStore(database).put(SenderRule("billing@example.com", "", True))
    SenderRuleStore(database).put(SenderRule("jackpot9.example", PEOPLE[1], False))
    return entries[0].id


def photograph(browser, folder, base, paths, digest):
    for screen, viewport in (("desktop", DESKTOP), ("phone", PHONE)):
        page = browser.new_page(viewport=viewport)

        def shoot(name, page=page, screen=screen):
            height = min(page.evaluate("document.documentElement.scrollHeight"), 1500)
            clip = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": height}
            page.screenshot(path=folder / f"{screen}-{name}.png", full_page=True, clip=clip)

        page.goto(base)
        shoot("login")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        for name, path in paths.items():
            page.goto(base + path)
            shoot(name)
        page.goto(f"{base}/explain")
        page.get_by_label("Message, with").fill(MIXED.decode())
        page.get_by_role("button", name="Explain").click()
        shoot("explain")
        page.goto("about:blank")
        page.set_content(bodies_of(digest)[1])
        shoot("digest")


def main(folder, scratch):
    (scratch / "mailboxes").write_text(PEOPLE[0])
    settings = settings_from(
        {
            "state_dir": str(scratch),
            "hostname": "mx.example.org",
            "policy": {"quarantine_at": 5, "thresholds": {"example.net": {"reject_at": 20}}},
            "web": {"url": "http://mx.example.org"},
            "digest": {"mailboxes_file": str(scratch / "mailboxes")},
        }
    )
    database = open_database(settings)
    trainer = Trainer(settings, database)
    teach_samples(trainer)
    passed = invent_a_week(settings, trainer)
    score = Filter(settings).judge(MIXED).score
    SenderRuleStore(database).put(SenderRule("shop.example", PEOPLE[1], False))
    refresh_snapshot(SenderRuleStore(database), scratch)
    newsletter = samples.message("This week's agenda.", subject="News", author="news@shop.example")
    shared = arrive(SimpleNamespace(settings=settings, database=database), newsletter, *PEOPLE[:3])
    held = hold(database, MIXED, PEOPLE[:2], score, sender="bounce@rewards.example.com")
    Accounts(database).set_password("admin", PASSWORD)
    digests = []

    def keep(envelope, pieces):
        digests.append(b"".join(pieces))
        return {}

    list(DigestRun(settings, database, time.time()).send(keep))
    link = link_in(digests[0]).removeprefix(settings.web.url)
    paths = {
        name: f"/{name}" for name in ("quarantine", "history", "lessons", "senders", "choices")
    } | {
        "overview": "/",
        "held": f"/held/{held}",
        "entry": f"/history/{passed}",
        "shared-entry": f"/history/{shared}?to={PEOPLE[1]}",
        "undo": f"/lessons/undo?user={PEOPLE[0]}",
        "recipient": link,
        "recipient-message": f"{link}/{held}",
        "bad-link": link[:-1],
        "audit": "/audit",
    }
    server = PageServer(settings, database, keep)
    with chromium() as browser:
        photograph(browser, folder, f"http://127.0.0.1:{server.port}", paths, digests[0])
        OperatorStore(database).set_domains("admin", Domains.of(["example.org"]))
        (folder / "domain").mkdir(exist_ok=True)
        photograph(browser, folder / "domain", f"http://127.0.0.1:{server.port}", paths, digests[0])
    server.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
