import time

import pytest

from nbmilter.mail.outgoing import SentMessage
from nbmilter.memories.correspondence import refresh_correspondence
from nbmilter.records import Action, Label
from nbmilter.store.correspondence import CorrespondenceStore
from tests.learning.lessons import teach
from tests.memories.people import ALICE, BOB, CAROL, mail

PITCH = """Dear {name}, our records show that parcel {number} could not be delivered because a small
customs fee remains unpaid. Please settle the balance within two days at {link} or the goods will
return to their sender at your expense. Our {word} couriers work every weekday, and a tracking
assistant can answer any question about insurance, storage charges or another delivery slot."""
FOOTER = """This message went out through the riverside gardeners mailing list, which volunteers run
for members of the allotment society. Opinions belong to their authors alone. Manage your own
subscription, read the archives, pause delivery during holidays or leave altogether by writing to
the list owner. Advertising needs prior approval from the committee, and attachments get removed."""


def copy(number):
    name, word = [("Amara Osei", "friendly"), ("Bruno", "trusted"), ("Ms Chen", "local")][number]
    link = f"https://pay{number}.example/{'track/' * number}x{number}f"
    body = PITCH.format(name=name, number=7000 + number, link=link, word=word)
    return mail(f"desk@courier{number}.example", body, f"Parcel {number} is waiting")


@pytest.fixture
def database_url():
    """What depends on the database is in test_refresh.py."""


def test_a_report_holds_at_once_for_its_person_and_nobody_else(people):
    people.junk(ALICE, copy(0))

    assert [people.get(ALICE, copy(n)) for n in range(3)] == ["spam reported"] * 3
    assert people.get(BOB, copy(1)) == "ham"


def test_a_rescue_holds_for_copies(people):
    people.score = 12
    people.rescue(ALICE, copy(0))

    assert (people.get(ALICE, copy(1)), people.get(BOB, copy(1))) == ("ham rescued", "spam")


def test_a_match_only_tags_and_takes_nothing_from_the_models_own_score(people):
    people.configure(policy={"quarantine_at": 5})
    people.junk(ALICE, copy(0))

    assert people.decision(ALICE, copy(1)).action is Action.FORWARD
    people.score = 9
    assert people.decision(ALICE, copy(1)).action is Action.QUARANTINE


def test_two_people_speak_for_the_site_but_not_one_under_two_names(people):
    people.junk(ALICE, copy(0))
    people.junk("alice", copy(1))
    assert people.get(CAROL, copy(2)) == "ham"

    people.junk(BOB, copy(1))
    assert people.get(CAROL, copy(2)) == "spam reported"


@pytest.mark.parametrize("objection", ["keep", "rescue"])
def test_one_person_against_stops_that(people, objection):
    people.junk(ALICE, copy(0))
    people.junk(BOB, copy(1))

    getattr(people, objection)("dalia", copy(1))

    assert people.get(CAROL, copy(2)) == "ham"


def test_the_operator_speaks_for_the_site_and_a_person_for_themselves(people):
    teach(people.trainer, copy(0), Label.SPAM)
    assert people.get(CAROL, copy(1)) == "spam reported"

    people.rescue(ALICE, copy(2))
    assert (people.get(ALICE, copy(1)), people.get(CAROL, copy(1))) == ("ham", "spam reported")


@pytest.mark.parametrize(
    "other",
    [
        mail("emil@a.example", f"Who has borrowed the big wheelbarrow from our shed?\n{FOOTER}"),
        mail("emil@a.example", f"Thanks!\n--\n{FOOTER}", "Compost"),
    ],
)
def test_a_shared_footer_is_no_match(people, other):
    pitch = "Cheap replica watches shipped overnight, huge discounts, order today"
    people.junk(ALICE, mail("x@junk.example", f"{pitch}\n{FOOTER}", "Offer"))
    people.junk(ALICE, mail("y@junk.example", f"Buy pills\n--\n{FOOTER}", "Pills"))

    assert people.get(ALICE, other) == "ham"


def test_a_shared_template_is_no_match(people):
    def form(text):
        body = f"{FOOTER[:200]}\nThe visitor wrote: {text}\n{FOOTER[200:]}"
        return mail(f"{text[:3]}@web.example", body, "New message from your contact form")

    people.junk(
        ALICE,
        form(
            "Rank first on search engines with our cheap backlink packages, proven"
            " results guaranteed, reply for a free audit"
        ),
    )

    question = "Is plot nine still vacant? We moved nearby last month and would love growing beans."
    assert people.get(ALICE, form(question)) == "ham"


@pytest.mark.parametrize(
    ("note", "prefix", "subject"),
    [
        ("Is this real?", "> ", "Parcel 0 is waiting"),
        ("FYI", "", "Fwd: Parcel 0 is waiting"),
        ("Everyone, please ignore the following scam, which reached several desks today", "", "Hi"),
    ],
)
def test_a_quotation_is_no_match(people, note, prefix, subject):
    people.junk(ALICE, copy(0))
    quoted = copy(0).decode().partition("\r\n\r\n")[2].splitlines()
    body = "\n".join([note, *(prefix + line for line in quoted)])

    assert people.get(ALICE, mail("emil@a.example", body, subject)) == "ham"


def test_mail_of_few_words_matches_by_its_make_up(people):
    def picture(number, subject="Daily news", headers="X-Mailer: Blaster\n"):
        return mail(
            f"a@{number}.example", f"http://i.example/{number}", f"{subject} {number}", headers
        )

    people.junk(ALICE, picture(1))

    assert people.get(ALICE, picture(2)) == "spam reported"
    assert people.get(ALICE, picture(3, subject="Holiday snaps")) == "ham"
    assert people.get(ALICE, picture(4, headers="User-Agent: Mutt\n")) == "ham"


@pytest.mark.parametrize("subject", ["", "Hello"])
def test_a_mail_program_alone_is_no_match(people, subject):
    junked = mail("x@junk.example", "http://junk.example/", subject)
    people.junk(ALICE, junked)

    assert people.get(ALICE, mail("emil@a.example", "http://photos.example/", subject)) == "ham"
    assert people.decision(ALICE, junked).reason == "reported"


def test_blank_mail_matches_by_its_make_up(people):
    people.junk(ALICE, mail("x@junk.example", "", ""))

    assert people.get(ALICE, mail("y@other.example", "", "")) == "spam reported"


def test_the_same_checksum_is_no_match(people, monkeypatch):
    for module in ("refresh", "search"):
        monkeypatch.setattr(f"nbmilter.memories.{module}.exact_key", lambda _: 7)
    people.score = 15
    people.rescue(ALICE, copy(0))

    assert people.get(ALICE, mail("x@junk.example", FOOTER)) == "spam"


def test_the_sites_rescue_does_not_pass_phishing_that_copies_it(people):
    def notice(domain, host, headers=""):
        body = PITCH.format(name="Bruno", number=1, link=f"https://{host}/x", word="local")
        return mail(f"desk@{domain}", body, "Parcel 1 is waiting", headers)

    proof = "Authentication-Results: mx.example.test; dkim=pass header.d={}\n".format
    people.configure(classifier={"trusted_authserv_ids": ("mx.example.test",)})
    people.rescue(ALICE, copy(0))
    people.rescue(BOB, copy(0))
    genuine, other = "courier0.example", "junk.example"

    people.score = 15
    assert people.get(CAROL, notice(genuine, "pay0.example")) == "ham rescued"
    assert people.get(CAROL, notice(genuine, "new.example", proof(genuine))) == "ham rescued"
    assert people.get(CAROL, notice(genuine, other)) == "spam"
    assert people.get(CAROL, notice(other, other, proof(other))) == "spam"
    people.score = 7
    assert people.get(CAROL, notice(other, other)) == "ham rescued"


@pytest.mark.parametrize("reporters", [[ALICE], [BOB, CAROL]])
@pytest.mark.parametrize("score", [-3, 6, 15])
def test_a_report_comes_before_a_correspondents_pass_at_any_score(people, reporters, score):
    wrote = SentMessage("alice", ALICE, ("desk@courier1.example",), "1@x", time.time(), False)
    CorrespondenceStore(people.database).add([wrote])
    refresh_correspondence(people.settings, people.database)
    people.configure(classifier={"trusted_authserv_ids": ("mx.example.test",)})
    proof = b"Authentication-Results: mx.example.test; dkim=pass header.d=courier1.example\r\n"
    people.score = score
    assert people.get(ALICE, proof + copy(1)) == "ham correspondent"

    for reporter in reporters:
        people.junk(reporter, copy(0))
    assert people.get(ALICE, proof + copy(1)) == "spam reported"
