from pathlib import Path

import msgspec
import pytest

from nbmilter.config.loading import find_config, load_settings
from nbmilter.config.sample import sample
from nbmilter.config.settings import Settings
from nbmilter.config.values import Address
from nbmilter.errors import SettingsError
from tests.servers.daemon import CHECKOUT


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "nbmilter.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_settings(path)

    return load


def plain(settings):
    return msgspec.to_builtins(settings, enc_hook=str)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("smtp: {lisen: null}", "smtp.lisen: unknown key; expected one of listen, next_hop"),
        ("wrokers: 2", "wrokers: unknown key; expected one of state_dir"),
        ("workers: two", "workers: expected `int | null`, got `str`"),
        ("database: ''", "database: expected null or a URL"),
        ("state_dir: ~nobody-here/state", "state_dir: ~nobody-here/state is in an unknown home"),
        ("local_domains: example.org", "write a list in [brackets]"),
        ("workers: 0", "workers: expected `int` >= 1"),
        ("smtp: {listen: 10025}", "smtp.listen: expected an address (host:port), got 10025"),
        ("smtp: {next_hop: 'a:70000'}", "smtp.next_hop: expected host:port"),
        ("smtp: {listen: 'mx..example:25'}", "smtp.listen: expected host:port"),
        ("smtp: {next_hop: '127.0.0.1:10025'}", "mail would loop"),
        ("smtp: {pass_client: haproxy}", "expected one of proxy, xclient, xforward, got 'haproxy'"),
        ("smtp: {trusted_networks: [10.0.0.1/8]}", "smtp.trusted_networks[0]: expected a network"),
        ("policy: {tag_at: .nan}", "policy.tag_at: expected `float`"),
        ("policy: {quarantine_at: 4}", "quarantine_at (4) must not be below tag_at (5)"),
        ("policy: {thresholds: {a.example: {reject_at: 1}}}", "thresholds for a.example"),
        ("policy: {block: ['*.example']}", "expected an address or a domain"),
        ("smtp: null\npolicy: {quarantine_at: 5}", "quarantine.release_via: held mail could not"),
        ("smtp: {pass_client: proxy}\npolicy: {quarantine_at: 5}", "quarantine.release_via"),
        ("policy: {}\nworkers: 1\npolicy: {}", "line 3: policy is set twice"),
        ("smtp:\n\tlisten: null", "line 2: found character '\\t' that cannot start any token"),
        ("- a list", "expected `mapping`, got `array`"),
        ("# Größe\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_file_key_and_expectation(load, tmp_path, text, complaint):
    with pytest.raises(SettingsError) as refusal:
        load(text)

    assert str(refusal.value).startswith(f"{tmp_path}/nbmilter.yaml: ")
    assert complaint in str(refusal.value)


def test_a_database_password_is_not_repeated_in_the_error(load):
    with pytest.raises(SettingsError, match="postgresql://") as refusal:
        load("database: mysql://user:hunter2@host/db")

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_the_same(load, encoding):
    text = (
        "# Größe\r\nworkers: '3'\r\nclassifier: {languages: [no, en]}\r\nledger: {keep_days: 030}"
    )
    settings = load(text.encode(encoding))

    assert (settings.workers, settings.ledger.keep_days) == (3, 30)
    assert settings.classifier.languages == ("no", "en")


def test_no_file_an_empty_file_and_the_sample_all_give_the_defaults(load):
    assert (
        plain(load_settings(None)) == plain(load("")) == plain(load(sample())) == plain(Settings())
    )


def test_the_shipped_sample_is_current():
    assert (CHECKOUT / "config/nbmilter.yaml").read_text() == sample(), "run `make sample`"


def test_null_turns_a_listener_off(load):
    settings = load("smtp: null\nmetrics: {listen: null}\npolicy: null")

    assert settings.smtp.listen is settings.metrics.listen is None
    assert settings.policy.tag_at == 5


def test_paths_count_from_the_file_and_may_name_systemd_credentials(load, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", "/run/credentials/x")
    settings = load("state_dir: state\ndatabase_password_file: $CREDENTIALS_DIRECTORY/db")

    assert settings.state_dir == tmp_path / "state"
    assert settings.database_password_file == Path("/run/credentials/x/db")


def test_the_option_beats_the_environment(monkeypatch):
    monkeypatch.setenv("NBMILTER_CONFIG", "/from/environment")

    assert find_config(None) == Path("/from/environment")
    assert find_config(Path("given")) == Path("given")
    with pytest.raises(SettingsError, match="/from/environment: cannot read it"):
        load_settings(find_config(None))


@pytest.mark.parametrize("text", ["[::1]:25", "mx.example.org:10026", "unix:/run/a.sock"])
def test_an_address_prints_as_it_was_written(text):
    assert str(Address(text)) == text
