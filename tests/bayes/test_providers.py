"""Mail in the shapes of today's large senders: kilobytes of headers that all their users share."""

import base64
import random

import pytest

from nbmilter.mail.extract import extract_message
from nbmilter.records import Label
from tests import samples
from tests.bayes.teaching import Pupil

PROVIDERS = {
    "microsoft": """\
X-Microsoft-Antispam-Message-Info: {long}
X-MS-Exchange-AntiSpam-MessageData-0: {long}
Thread-Index: {code}
Message-ID: <DB9PR{upper}@DB9PR04MB8493.eurprd04.prod.outlook.com>
Content-Language: en-US
X-MS-Has-Attach:
""",
    "gmail": """\
X-Google-DKIM-Signature: v=1; d=1e100.net; b={long}
X-Gm-Message-State: {long}
Message-ID: <CA{code}@mail.gmail.com>
""",
    "ses": """\
DKIM-Signature: v=1; a=rsa-sha256; d=amazonses.com; b={long}
Feedback-ID: 1.eu-west-1.{code}:AmazonSES
Message-ID: <0102{hex}-{hex}-000000@eu-west-1.amazonses.com>
""",
    "mailchimp": """\
DKIM-Signature: v=1; a=rsa-sha256; d=mailchimpapp.net; b={long}
Message-ID: <{hex}.{hex}@mail12.atl91.mcsv.net>
X-Mailer: Mailchimp Mailer - **CID{hex}**
List-ID: {hex}mc list <{hex}.list-id.mcsv.net>
List-Unsubscribe: <https://us5.list-manage.com/unsubscribe?u={hex}&id={hex}>
List-Unsubscribe-Post: List-Unsubscribe=One-Click
""",
    "list": """\
Message-ID: <{hex}@{domain}>
Precedence: list
List-Id: Garden talk <garden.lists.example.org>
List-Post: <mailto:garden@lists.example.org>
List-Help: <mailto:garden-request@lists.example.org?subject=help>
List-Unsubscribe: <mailto:garden-leave@lists.example.org>
X-Mailman-Version: 3.3.9
""",
}
COMMON = """\
ARC-Seal: i=1; a=rsa-sha256; b={long}
ARC-Message-Signature: i=1; a=rsa-sha256; b={long}
DKIM-Signature: v=1; a=rsa-sha256; b={long}; d={domain}
"""
PITCH = "Your wallet was selected for a crypto bonus. Claim the tokens before midnight."


def through(provider, sender, subject, text):
    chance = random.Random(subject + text + sender)
    blobs = {
        "long": base64.encodebytes(chance.randbytes(4000)).decode().strip().replace("\n", "\n "),
        "code": base64.b64encode(chance.randbytes(33)).decode(),
        "hex": chance.randbytes(8).hex(),
        "upper": chance.randbytes(16).hex().upper(),
    }
    shared = (COMMON + PROVIDERS[provider]).format(domain=sender.partition("@")[2], **blobs)
    return (
        f"{shared}From: {sender}\nTo: alice@example.org\nSubject: {subject}\nMIME-Version: 1.0\n"
        f"Content-Type: text/html; charset=utf-8\n\n<html><body><p>{text}</p></body></html>\n"
    ).encode()


def campaign(provider, number):
    subject = f"Claim your crypto bonus {number + 700}"
    return through(provider, "bonus@coin-drop.test", subject, PITCH)


def customer(provider, number):
    """Ordinary good mail, from a sender of its own."""
    letter = extract_message(samples.ham(number))
    return through(provider, f"office@firm{number}.example", letter.subject, letter.text)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_sender_and_the_subject_count_behind_kilobytes_of_headers(provider):
    message = campaign(provider, 1)

    extract = extract_message(message)

    assert message.index(b"\nFrom:") > 16_000
    assert (extract.sender, extract.subject) == (
        "bonus@coin-drop.test",
        "Claim your crypto bonus 701",
    )
    assert "coin-drop.test" in extract.headers.splitlines()[0]
    assert len(extract.headers) < 700


@pytest.mark.parametrize("customers_taught", [0, 10])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_one_campaign_does_not_condemn_its_providers_other_senders(provider, customers_taught):
    lessons = range(samples.LESSONS_A_CLASS)
    good = [customer(provider, 500 + number) for number in range(customers_taught)]
    pupil = Pupil(list(map(samples.spam, lessons)), [*map(samples.ham, lessons), *good])
    others = [customer(provider, samples.UNSEEN + number) for number in range(10)]
    others.append(through(provider, "vet@paws.example", "Bruno's jab", "He is due a booster."))

    for number in range(30):
        pupil.teach(campaign(provider, number), Label.SPAM)

    assert pupil.score(campaign(provider, 99)) >= 5
    assert max(map(pupil.score, others)) < 5
