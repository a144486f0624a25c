import pytest

from nbmilter.config.policy import ThresholdOverrides
from nbmilter.filtering.signals.trust import UNPROVEN_CREDIT
from tests.memories.people import ALICE, BOB, mail
from tests.samples import ham

NEWSLETTER = "List-Id: Offers <offers.shop.example>\nList-Unsubscribe: <https://shop.example/u>\n"
DISCUSSION = "List-Id: <talk.lists.example>\nList-Post: <mailto:talk@lists.example>\n"
PROVEN = "Authentication-Results: mx.example.test; dkim=pass header.d=shop.example\n"
TOPICS = ["Tulip bulbs", "Winter boots", "Copper kettles", "Garden chairs"]


def letter(number, author="news@shop.example", headers=""):
    """Each has words of its own, so that none is a copy of another."""
    words = " ".join(f"{TOPICS[number].split()[0]}{chr(97 + n)}x" for n in range(25))
    return mail(author, words, TOPICS[number], headers)


@pytest.fixture
def database_url():
    """What depends on the database is in test_refresh.py."""


def test_a_junked_newsletter_is_spam_for_that_person_alone(people):
    people.junk(ALICE, letter(0, "news-0@shop.example", NEWSLETTER))

    assert people.get(ALICE, letter(1, "deals@shop.example", NEWSLETTER)) == "spam personal"
    assert people.get(BOB, letter(1, "deals@shop.example", NEWSLETTER)) == "ham"
    assert people.get(ALICE, letter(2, "news-0@shop.example")) == "ham"  # A receipt.


def test_the_latest_act_wins_under_either_name(people):
    people.configure(classifier={"trusted_authserv_ids": ("mx.example.test",)})
    people.junk(ALICE, letter(0, headers=PROVEN), age=20)
    people.rescue("alice", letter(1, headers=PROVEN), age=10)
    people.score = 15
    assert people.get("Alice+shop@example.test", letter(3, headers=PROVEN)) == "ham personal"

    people.junk(ALICE, letter(2, headers=PROVEN))
    people.score = -9
    assert people.get(ALICE, letter(3, headers=PROVEN)) == "spam personal"


def test_without_proof_a_rescue_earns_a_bounded_credit(people):
    people.rescue(ALICE, letter(0))

    people.score = 8
    assert people.get(ALICE, letter(1)) == "unsure personal"
    people.score = 15
    assert people.decision(ALICE, letter(1)).score == 15 - UNPROVEN_CREDIT


def test_one_post_does_not_condemn_a_list_even_if_it_rewrites_senders(people):
    def post(number, name):
        return letter(number, f"{name} via Talk <talk@lists.example>", DISCUSSION)

    people.junk(ALICE, post(0, "Seller"))

    assert people.get(ALICE, post(1, "Hana")) == "ham"
    assert people.get(ALICE, post(2, "Seller")) == "spam personal"


@pytest.mark.parametrize("user", [ALICE, "alice"])
def test_forged_mail_does_not_condemn_a_colleague(people, user):
    people.junk(user, letter(0, BOB))
    people.junk(user, letter(1, BOB))

    assert people.get(ALICE, letter(2, BOB)) == "ham"


def test_a_known_sender_is_condemned_only_the_second_time(people):
    people.keep(BOB, letter(0))

    people.junk(ALICE, letter(1))
    assert people.get(ALICE, letter(3)) == "ham"
    people.junk(ALICE, letter(2))
    assert people.get(ALICE, letter(3)) == "spam personal"


def test_unsigned_junk_says_nothing_of_the_senders_signed_mail(people):
    people.junk(ALICE, letter(0, headers=NEWSLETTER))

    signed = letter(1, headers=NEWSLETTER + "DKIM-Signature: v=1; d=shop.example; b=x\n")
    assert people.get(ALICE, signed) == "ham"


def test_a_display_name_cannot_borrow_a_rescued_senders_address(people):
    people.score = 8
    people.rescue(ALICE, letter(0))

    assert people.get(ALICE, letter(1, '"news@shop.example" <x@junk.example>')) == "spam"


@pytest.mark.parametrize(
    "author",
    ["x@junk.example (news@shop.example)", "<x@junk.example> =?utf-8?q?news=40shop.example?="],
)
def test_proof_of_one_domain_does_not_vouch_for_a_rescued_sender_in_another(people, author):
    people.configure(classifier={"trusted_authserv_ids": ("mx.example.test",)})
    people.score = 15
    people.rescue(ALICE, letter(0))

    forged = letter(1, author, PROVEN.replace("shop.example", "junk.example"))
    assert people.decision(ALICE, forged).verdict == "spam"


@pytest.mark.parametrize("author", [ALICE, "news@shop.example"])
def test_junk_that_may_be_forged_still_ends_a_rescue(people, author):
    people.rescue(ALICE, letter(0, author), age=20)
    people.junk("alice", letter(1, author), age=10)

    assert people.get(ALICE, letter(2, author)) == "ham"
    people.score = 8
    assert people.get(ALICE, letter(2, author)) == "spam"


def test_unsigned_junk_does_not_end_the_rescue_of_signed_mail(people):
    people.configure(classifier={"trusted_authserv_ids": ("mx.example.test",)})
    people.rescue(ALICE, letter(0, headers=PROVEN), age=20)
    people.junk(ALICE, letter(1), age=10)

    people.score = 15
    assert people.get(ALICE, letter(2, headers=PROVEN)) == "ham personal"


@pytest.mark.parametrize("by_command", [False, True])
def test_an_alias_gets_its_persons_choices_and_thresholds(people, tmp_path, by_command):
    (tmp_path / "map").write_text(f"sales@other.test {ALICE}\nteam@example.test {ALICE} {BOB}\n")
    source = {"mailboxes_file": tmp_path / "map"}
    if by_command:
        source = {"mailboxes_command": ("grep", "-Ff", "-", str(tmp_path / "map"))}
    thresholds = {ALICE: ThresholdOverrides(tag_at=3)}
    people.configure(digest=source | {"times": ()}, policy={"thresholds": thresholds})
    people.junk(ALICE, letter(0))

    assert not people.settings.digest.is_used
    assert people.get("sales@other.test", letter(1)) == "spam personal"
    assert people.decision("sales@other.test", ham(1)).required == 3
    assert people.get("team@example.test", letter(1)) == "ham"
