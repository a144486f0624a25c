"""Invented mail: a small office's good mail and its spam. One number, one message."""

from email.utils import formatdate
from random import Random

_COLLEAGUES = ("Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana")
_TOPICS = (
    "the quarterly budget",
    "the warehouse move",
    "Thursday's workshop",
    "the release notes",
    "the supplier contract",
    "the holiday rota",
    "the staging server",
    "the draft report",
    "the new intern's laptop",
    "the customer survey",
)
_HAM_SUBJECTS = ("Re: {}", "Question about {}", "Notes on {}", "Update on {}", "Agenda: {}")
_HAM_SENTENCES = (
    "I have read your comments on {} and agree with most of them.",
    "Could we meet after lunch to go through {}?",
    "The minutes from yesterday cover {}, so there is no need to repeat it.",
    "Sorry for the slow reply; {} took up my whole morning.",
    "I moved the review of {} to next week because two of us are travelling.",
    "The spreadsheet for {} is in the team folder.",
    "Let me know if anything in {} is unclear before I send it round.",
    "We still need a decision on {} from the finance team.",
    "Thanks for fixing the mistake in {} so quickly.",
    "The train was late again, so I will join the call about {} from the station.",
)
_GOODS = (
    "luxury watches",
    "miracle diet pills",
    "casino bonus chips",
    "crypto profits",
    "instant loans",
    "designer handbags",
    "lottery winnings",
    "cheap viagra",
)
_SPAM_SUBJECTS = ("Claim your {} NOW", "90% off {}!!!", "Last chance: {}", "You won {}!")
_SPAM_SENTENCES = (
    "Congratulations, you have been selected to receive {}!",
    "Click here to claim {} before this exclusive offer expires.",
    "Buy {} at the lowest price, satisfaction guaranteed.",
    "No credit check, no prescription, no risk: {} shipped overnight.",
    "Thousands of winners already enjoy {}. Act now!",
    "Send your bank details today and unlock {} for free.",
    "Limited stock of {}, order immediately and save big money.",
    "Earn $5,000 a week from home with {}.",
)
_SPAM_NAMES = ("deals", "winner", "promo", "vip", "jackpot", "bonus", "rewards")
_FIRST_DATE = 1_790_000_000
RECIPIENT = "alice@example.test"


def ham(number: int) -> bytes:
    random = Random(f"ham {number}")
    name, topic = random.choice(_COLLEAGUES), random.choice(_TOPICS)
    sentences = [it.format(random.choice(_TOPICS)) for it in random.sample(_HAM_SENTENCES, 3)]
    headers = {
        "From": f"{name} <{name.lower()}@office.example>",
        "Subject": random.choice(_HAM_SUBJECTS).format(topic),
        "Message-ID": f"<{number}.{random.getrandbits(40):x}@office.example>",
        "Content-Type": "text/plain; charset=utf-8",
    }
    return _message(number, headers, ["Hi Alice,", "", *sentences, "", name])


def spam(number: int) -> bytes:
    random = Random(f"spam {number}")
    name, goods = random.choice(_SPAM_NAMES), random.choice(_GOODS)
    host = f"{random.choice(_SPAM_NAMES)}{random.randrange(100)}.example"
    sentences = [f"<p>{it.format(goods)}</p>" for it in random.sample(_SPAM_SENTENCES, 3)]
    headers = {
        "From": f"{name.upper()} CLUB <{name}@{host}>",
        "Subject": random.choice(_SPAM_SUBJECTS).format(goods),
        "Message-ID": f"<{random.getrandbits(64):X}{number}@{host}>",
        "Content-Type": "text/html; charset=utf-8",
    }
    link = f'<a href="http://{host}/offer">Claim it here</a>'
    return _message(number, headers, ["<html><body>", *sentences, link, "</body></html>"])


def _message(number: int, headers: dict[str, str], body: list[str]) -> bytes:
    common = {"To": RECIPIENT, "Date": formatdate(_FIRST_DATE + 60 * number), "MIME-Version": "1.0"}
    lines = [*(f"{name}: {value}" for name, value in (headers | common).items()), "", *body]
    return "".join(f"{line}\r\n" for line in lines).encode()
