"""`config show`."""

import pytest
import yaml

from nbmilter.cli.config import without_secrets
from nbmilter.config.loading import settings_from


def test_what_is_shown_reads_back_as_the_same_settings(make_site):
    account = {"host": "imap.example.test", "username": "al", "password_file": "al.password"}
    site = make_site(
        policy={"tag_at": 6, "block": ["spam.example"]},
        classifier={"languages": ["no"]},
        imap={"accounts": [account]},
    )

    shown = yaml.safe_load(site.run("config", "show").stdout)

    assert (shown["policy"]["tag_at"], shown["history"]["keep_days"]) == (6, 7)
    again, original = settings_from(shown), site.settings
    assert (again.policy, again.imap) == (original.policy, original.imap)
    assert again.classifier.languages == ("no",)
    assert not site.state_dir.exists()


def test_no_secret_is_shown(make_site):
    account = {"host": "imap.example.test", "username": "al", "token_command": ["get", "hunter2"]}
    site = make_site(database="postgresql://al:hunter2@db.test/mail", imap={"accounts": [account]})

    (shown,) = site.json("config", "show")

    assert shown["imap"]["accounts"][0]["token_command"] == ["get", "***"]
    assert "hunter2" not in f"{shown}{site.run('config', 'show').stdout}"


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("al@db:5432/mail?sslmode=require", "al@db:5432/mail?sslmode=require"),
        ("al:secret@db:5432/mail", "al:***@db:5432/mail"),
        ("al:s@e/c?r=e#t:@db/mail", "al:***@db/mail"),
        ("db/mail?password=se&cret&sslmode=require", "db/mail?password=***&sslmode=require"),
        (
            "db/mail?user=al&pass%77ord=a&sslpassword=b",
            "db/mail?user=al&pass%77ord=***&sslpassword=***",
        ),
        ("db:5432/mail?password=se@cret", "db:***"),
    ],
)
def test_a_password_is_hidden_wherever_the_url_has_it(given, shown):
    hidden = without_secrets({"database": f"postgresql://{given}"})

    assert hidden == {"database": f"postgresql://{shown}"}
