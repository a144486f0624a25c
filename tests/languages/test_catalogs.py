"""Every text that the code marks has a translation with the same placeholders."""

import re
import time
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

import nbmilter
from nbmilter.config.loading import settings_from
from nbmilter.errors import SettingsError
from nbmilter.languages import ENGLISH, language_named, zone_at

PACKAGE = Path(nbmilter.__file__).parent


def marked_texts():
    methods = [("**.py", "python"), ("**.html", "jinja2"), ("**.txt", "jinja2")]
    keywords = {"_": None, "gettext": None, "ngettext": (1, 2)}
    strict = {"**": {"silent": "false"}}
    return dict.fromkeys(
        text
        for folder in ("languages", "quarantine/digests", "web")
        for _, _, text, *_ in extract_from_dir(PACKAGE / folder, methods, strict, keywords)
    )


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def test_the_german_catalog_has_exactly_the_texts_in_use():
    with (PACKAGE / "languages/de.po").open("rb") as file:
        catalog = {it.id: it.string for it in read_po(file) if it.id and not it.fuzzy}

    assert set(catalog) == set(marked_texts())
    for english, german in catalog.items():
        for theirs, ours in zip(forms(english), forms(german), strict=True):
            assert ours, english
            assert set(re.findall(r"%\S{0,3}", ours)) == set(re.findall(r"%\S{0,3}", theirs)), ours


def test_numbers_plurals_and_dates_follow_the_language():
    german, at = language_named("de"), time.mktime((2020, 3, 1, 9, 5, 0, 0, 0, -1))
    texts = "%(num)s message", "%(num)s messages"

    assert [german.ngettext(*texts, it) for it in (1, 1.5, 1200)] == [
        "1 Nachricht",
        "1,5 Nachrichten",
        "1.200 Nachrichten",
    ]
    assert (ENGLISH.moment(at), german.moment(at)) == ("1 Mar 2020 09:05", "1. März 2020, 09:05")


@pytest.mark.parametrize(
    ("zone", "named"), [("UTC", "UTC"), ("CET-1", "CET, UTC+01:00"), ("<-03>3", "UTC-03:00")]
)
def test_a_zone_is_named_with_its_offset(monkeypatch, zone, named):
    with monkeypatch.context() as host:
        host.setenv("TZ", zone)
        time.tzset()
        found = zone_at(0)
    time.tzset()

    assert found == named


def test_a_mailbox_comes_before_its_domain_and_that_before_the_site():
    chosen = {"languages": {"Example.DE": "de", "ann@example.de": "en"}}
    digest = settings_from({"digest": chosen}).digest

    found = map(digest.language_of, ("bo@example.de", "Ann@example.de", "bo@example.org"))
    assert list(found) == ["de", "en", "en"]
    for wrong in ({"language": "fr"}, {"languages": {"*.example.de x": "de"}}):
        with pytest.raises(SettingsError, match="language"):
            settings_from({"digest": wrong})
