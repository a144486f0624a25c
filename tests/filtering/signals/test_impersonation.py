import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.config.loading import settings_from
from nbmilter.errors import SettingsError
from nbmilter.records import Action, Verdict
from tests.filtering.judging import judge_with
from tests.samples import message

PROTECT = [
    "Dr. Renée Müller <renee@orchard-supply.com> <rm@home.example>",
    "Renée Müller <renee@phone.example>",
    "Pat O'Hara <pat@orchard-supply.com>",
    "Иван Петров <ivan@orchard-supply.com>",
    "山田太郎 <yamada@orchard-supply.com>",
    "Payroll <payroll@orchard-supply.com>",
]
LIST = b"List-Id: <dev.lists.example>\r\nList-Post: <mailto:dev@lists.example>\r\n"


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    policy = {"protect": PROTECT, "quarantine_at": 5, "reject_at": 5, "allow": []}
    policy["allow"].append({"sender": "tracker.example", "unauthenticated": True})
    domains = ["orchard-supply.com", "example.test", "acme.com"]
    return judge_with(tmp_path_factory.mktemp("state"), policy=policy, local_domains=domains)


@pytest.mark.parametrize(
    "name",
    [
        "Renée Müller",
        '"MULLER, Renee"',
        "Renee Mueller",
        "=?utf-8?b?UmVuw6llIE3DvGxsZXI=?=",
        "=?iso-8859-1?q?Ren=E9e?= =?iso-8859-1?q?_M=FCller?=",
        "R\u0435n\u0435\u0435 MuIIer",
        "Re\u200bnée Mül\u00adler",
        "\uff32enee Mu11er",
        '"Prof. Renée A. Müller (CEO)"',
        "Renée Anna Müller | Orchard Supply",
        "ReneeMuller",
        "R e n e e  M u l l e r",
        "Pat OHara",
        "\u0420\u0430\u0442 O\u2019Hara",
        "ПЕТРОВ Иван",
        "太郎 山田",
        "PAYROLL",
        " " * 3000 + "Pat O'Hara",
        '"pat@orchard-supply.com"',
        "pat@orchard-supply.com",
        '"Sam <sam@orchard-supply.com>"',
        "=?utf-8?q?rm=40home=2Eexample?=",
        '"sam@orchard-suppiy.com"',
        "Pat O'Hara via Mail",
    ],
)
def test_a_borrowed_name_or_address_is_tagged_and_no_more(judge, name):
    decision = judge(message(author=f"{name} <someone@else.example>"))

    assert decision.reason == "impersonation"
    assert (decision.verdict, decision.action) == (Verdict.SPAM, Action.FORWARD)


@pytest.mark.parametrize(
    "domain",
    [
        "orchard-suppiy.com",
        "0rchard-supply.net",
        "orchardsupply.com",
        "orchard-suply.com",
        "orchard-supplyy.com",
        "mail.orhcard-supply.com",
        "orchard-supply.co",
        "orchard-supply-com.net",
        "orchard-supply.com.else.example",
        "\u043erchard-supply.com",
        "\u043erchard-supply.com".encode("idna").decode(),
        "acrne.com",
    ],
)
def test_a_look_alike_of_our_domain_is_tagged(judge, domain):
    assert judge(message(author=f"Sam <sam@{domain}>")).reason == "impersonation"


@pytest.mark.parametrize(
    ("author", "headers"),
    [
        ("Renée Müller <Renee+news@Orchard-Supply.com>", b""),
        ("Renée Müller <rm@home.example>", b""),
        ('"rm@home.example" <renee@phone.example>', b""),
        ("Pat O'Hara <pat@orchard-supply.com>, Sam <sam@orchard-supply.com>", b""),
        ('"pat.ohara@else.example" <pat.ohara@else.example>', b""),
        ("\"'sam@orchard-supply.com'\" <sam@orchard-supply.com>", b""),
        ('"sam@other.example" <notices@else.example>', b""),
        ("Renée Miller <r@else.example>", b""),
        ("Pat O'Hara <pat@orchard-supply.com>", b"Reply-To: desk@orchard-supply.com\r\n"),
        ("Pat O'Hara <pat@orchard-supply.com>", LIST + b"Reply-To: dev@lists.example\r\n"),
        ("Pat <pat@else.example>", b""),
        ("Payroll Weekly <news@else.example>", b""),
        ("Sam <sam@mail.orchard-supply.com>", b""),
        ("Sam <sam@orchard-supply.de>", b""),
        ("Sam <sam@orchard-supply.com.au>", b""),
        ("Sam <sam@acne.com>", b""),
        ("Pat O'Hara via Dev <dev@lists.example>", LIST),
        ("Pat O'Hara via Dev <dev@lists.example>", LIST + b"Reply-To: pat@orchard-supply.com\r\n"),
        ('"sam@orchard-supply.com [dev]" <dev@lists.example>', LIST),
        ('"Pat O\'Hara (via Docs)" <docs@else.example>', b"Reply-To: pat@orchard-supply.com\r\n"),
    ],
)
def test_honest_senders_are_left_alone(judge, author, headers):
    assert judge(message(author=author, headers=headers)).verdict is Verdict.UNTRAINED


@pytest.mark.parametrize(
    ("author", "headers"),
    [
        ("Pat O'Hara <someone@else.example>", LIST),
        ("Pat O'Hara via Dev <dev@lists.example>", LIST + b"Reply-To: someone@else.example\r\n"),
        ("someone@else.example (Pat O'Hara)", b""),
        ("Pat O'Hara", b""),
        ("Pat O'Hara <pat@orchard-supply.com>", b"Reply-To: someone@else.example\r\n"),
        ("Pat O'Hara <someone@else.example>", b"From: sam@else.example\r\n"),
        ("Pat O'Hara <rm@home.example>", b""),
    ],
)
def test_other_headers_do_not_excuse_it(judge, author, headers):
    assert judge(message(author=author, headers=headers)).reason == "impersonation"


def test_an_allow_entry_or_a_login_excuses_it(judge):
    assert judge(message(author="Pat O'Hara <bugs@tracker.example>")).reason == "allowed"
    assert judge(message(author="Pat O'Hara <p2@example.test>"), login="p2").reason == ""


@pytest.mark.parametrize("entry", ["Pat Doe", "pat@example.org", "<pat@example.org>", "Pat <pat>"])
def test_an_entry_needs_a_name_and_an_address(entry):
    with pytest.raises(SettingsError, match="protect: expected 'Name <address>'"):
        settings_from({"policy": {"protect": [entry]}})


PIECES = [
    *'<>@.,"() -?',
    "xn--",
    "xn--ib9b",
    "=?utf-7?q?+2AA-?=",
    "\u0301",
    "\u0131",
    "\xdf",
    "a",
    "com",
]


@given(st.lists(st.sampled_from([*PIECES, "Payroll", "acme"]), max_size=30).map("".join))
def test_no_from_makes_scoring_fail(judge, author):
    for form in (author, f"{author} <a@{author}.com>"):
        assert judge(message(author=form)).verdict is not Verdict.ERROR
