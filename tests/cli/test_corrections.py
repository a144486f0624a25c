from tests.memories.people import ALICE, BOB
from tests.memories.test_choices import NEWSLETTER, letter
from tests.samples import header
from tests.servers.ports import wait_for


def issue(number):
    return letter(number, headers=NEWSLETTER)


def reason(site, recipient):
    return site.json("check", "--recipient", recipient, "-", input=issue(1))[0]["reason"]


def test_a_correction_by_command_takes_effect_and_can_be_seen_and_removed(make_site):
    site = make_site(trained=True)

    assert site.json("learn", "--as", ALICE, "--spam", "-", input=issue(0))[0]["learned"] == 1

    assert (reason(site, ALICE), reason(site, BOB)) == ("personal", None)
    (choice,) = site.json("choices", "list", "--recipient", ALICE)
    assert (choice["label"], choice["kind"], choice["list_id"]) == (
        "spam",
        "newsletter",
        "offers.shop.example",
    )
    assert site.json("choices", "list", "--recipient", BOB) == []
    site.run("choices", "remove", "news@shop.example", "--recipient", ALICE)
    assert (reason(site, ALICE), site.json("choices", "list")) == (None, [])


def test_a_person_has_the_daily_cap_of_their_mailbox_and_can_be_erased(make_site):
    site = make_site(ledger={"daily_lessons_per_user": 1})
    site.run("learn", "--as", ALICE, "--spam", "-", input=issue(0))

    assert (
        b"1 over the daily cap"
        in site.run("learn", "--as", ALICE, "--ham", "-", input=issue(2)).stdout
    )
    assert reason(site, ALICE) == "personal"
    site.run("erase", "--user", ALICE)
    assert reason(site, ALICE) is None


def test_a_correction_reaches_this_host_at_once_and_another_soon(postgres, start_proxy, next_hop):
    url = postgres.new_database()
    here, there = start_proxy(database=url), start_proxy(database=url)

    def is_junked_by(site):
        site.send(issue(1), [ALICE])
        return "reason=personal" in header(next_hop.deliveries[-1].data, "X-Spam-Status")

    here.run("learn", "--as", ALICE, "--spam", "-", input=issue(0))

    assert is_junked_by(here)
    wait_for(lambda: is_junked_by(there))
