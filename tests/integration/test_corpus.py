"""Real mail through real Postfix: learn half of a corpus, and send the other half."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.sql.opening import open_database
from tests.samples import header, on_the_wire
from tests.servers.postfix import BEFORE_QUEUE

# What Postfix itself drops on the way, and what we do.
_REMOVED = re.compile(
    rb"(?im)^(?:Return-Path|Content-Length|(?:Resent-)?Bcc|X-Spam(?:-[\w-]*)?)"
    rb"[ \t]*:.*\n(?:[ \t].*\n)*"
)


def as_delivered(raw):
    head, blank, body = raw.partition(b"\r\n\r\n")
    return _REMOVED.sub(b"", head + blank) + body


def test_every_message_is_delivered_or_held_unaltered(
    spamassassin_corpus, start_with_postfix, tmp_path
):
    half = len(spamassassin_corpus) // 2
    postfix, site = start_with_postfix(BEFORE_QUEUE, policy={"quarantine_at": 10})
    site.run(
        "learn", *(it for label, path in spamassassin_corpus[:half] for it in (f"--{label}", path))
    )
    labels = [label for label, _ in spamassassin_corpus[half:]]
    sent = [
        b"X-Number: %d\r\n" % number + on_the_wire(path)
        for number, (_, path) in enumerate(spamassassin_corpus[half:])
    ]

    with ThreadPoolExecutor(6) as pool:
        assert {reply.code for reply in pool.map(postfix.send, sent)} == {250}

    store = HeldStore(open_database(site.settings))
    held = [store.content(it.id)[1] for it in store.find(HeldFilter())]
    arrivals = [(raw, "held") for raw in held]
    arrivals += [
        (raw, "tagged" if header(raw, "X-Spam-Flag") else "passed") for raw in postfix.take_mail()
    ]
    numbers = [int(header(raw, "X-Number")) for raw, _ in arrivals]
    assert sorted(numbers) == list(range(len(sent)))
    outcomes = Counter()
    for number, (raw, outcome) in zip(numbers, arrivals, strict=True):
        assert as_delivered(raw).endswith(as_delivered(sent[number])), number
        outcomes[labels[number], outcome] += 1
    print(sorted(outcomes.items()))
    # A little above the figures in docs/accuracy.md, to catch a step back.
    assert outcomes["ham", "held"] <= 1
    assert outcomes["ham", "tagged"] <= labels.count("ham") * 0.005
    assert outcomes["spam", "passed"] <= labels.count("spam") * 0.08
