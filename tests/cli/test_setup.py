"""`setup`, against the real postconf, doveconf, Postfix and Dovecot."""

import json
import os
import shutil
import signal
import socket
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from nbmilter.cli.main import cli
from nbmilter.cli.setup import dovecot as dovecot_setup
from nbmilter.cli.setup import machine
from nbmilter.cli.setup.settings_file import with_setting
from nbmilter.errors import SettingsError
from tests.samples import message
from tests.servers.daemon import CHECKOUT
from tests.servers.dovecot import SOCKET_GROUP, Dovecot, installed_series
from tests.servers.ports import free_port
from tests.servers.postfix import Postfix, documented
from tests.servers.programs import require

PORT_25 = "smtp inet n - y - - smtpd\n"
SUBMISSION = "submission inet n - y - - smtpd\n"


class Host:
    """The files of a stopped Postfix, and a socket that stands for the running milter."""

    def __init__(self, folder, milter_port):
        self.folder = folder
        self.etc = folder / "postfix"
        self.config = folder / "nbmilter.yaml"
        self.milter = f"inet:127.0.0.1:{milter_port}"
        self.release = f"127.0.0.1:{free_port()}"
        self.config.write_text(
            f"smtp: null\nmilter: {{listen: '127.0.0.1:{milter_port}'}}\n"
            f"quarantine: {{release_via: '{self.release}'}}\n"
        )
        self.etc.mkdir()
        self.write_postfix()

    def write_postfix(self, main="", master=PORT_25):
        main = f"compatibility_level = 3.6\nqueue_directory = {self.folder}/spool\n{main}\n"
        (self.etc / "main.cf").write_text(f"# Ours.\nmyhostname = mx.example.test\n{main}")
        (self.etc / "master.cf").write_text(master)

    def _settle(self):
        os.utime(self.etc / "main.cf", (0, 0))  # postconf waits for a fresh file to settle.

    def setup(self, *arguments, dovecot=None, status=0):
        self._settle()
        choice = (
            ["--dovecot-config", dovecot.folder / "dovecot.conf"] if dovecot else ["--no-dovecot"]
        )
        command = ["--config", self.config, "setup", "--backup-dir", self.folder / "backups"]
        command = list(map(str, [*command, *choice, *arguments]))
        result = CliRunner().invoke(
            cli, command, env={"MAIL_CONFIG": str(self.etc)}, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    def postconf(self, *arguments):
        self._settle()
        command = [require("postconf"), "-c", self.etc, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert not done.stderr
        return done.stdout.strip()

    def milters(self, service):
        return self.postconf("-Pxh", f"{service}/smtpd_milters")

    def files(self):
        return contents(self.etc) | {"settings": self.config.read_bytes()}


def as_in_the_manual(host):
    entry = documented("The submission ports", "main.cf").partition("=")[2]
    return " ".join(entry.split()).replace("inet:127.0.0.1:10027", host.milter)


def names(folder):
    return sorted(it.name for it in folder.iterdir())


def contents(folder):
    return {it.name: it.read_bytes() for it in folder.glob("*.c[fo]*")}


@pytest.fixture
def host(tmp_path, monkeypatch):
    require("postconf")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(machine, "ANSWER_SECONDS", 0.5)
    monkeypatch.setattr(dovecot_setup, "PUSH_GROUP", SOCKET_GROUP)
    with socket.create_server(("127.0.0.1", 0)) as milter:
        yield Host(tmp_path, milter.getsockname()[1])


@pytest.fixture
def make_dovecot():
    made = []

    def make(extra=""):
        made.append(Dovecot(spare_users=1))
        with (made[-1].folder / "dovecot.conf").open("a") as file:
            file.write(extra)
        return made[-1]

    yield make
    for dovecot in made:
        shutil.rmtree(dovecot.folder)


def test_nothing_changes_unasked_and_the_printed_lines_do_what_apply_does(host):
    host.write_postfix("smtpd_milters = inet:localhost:8891", PORT_25 + SUBMISSION)
    before = host.files()

    assert host.setup().endswith("nbmilter doctor\n")
    steps = [json.loads(line) for line in host.setup("--json").splitlines()]
    assert host.files() == before
    assert not (host.folder / "backups").exists()

    script = "\n".join(steps[2]["lines"]).replace(
        "postconf", f"touch -d @0 {host.etc}/main.cf; {require('postconf')} -c {host.etc}"
    )
    subprocess.run(["sh", "-ec", script], check=True)
    pasted = host.postconf("-n"), host.postconf("-M")
    host.write_postfix("smtpd_milters = inet:localhost:8891", PORT_25 + SUBMISSION)
    host.setup("--apply")
    assert (host.postconf("-n"), host.postconf("-M")) == pasted
    assert host.files() != before


def test_apply_keeps_the_former_files_and_a_second_run_changes_nothing(host):
    host.write_postfix(master=PORT_25 + SUBMISSION)
    (host.etc / "main.cf").chmod(0o640)
    former = contents(host.etc)

    host.setup("--apply")
    applied = host.files()

    assert "nothing to change." in host.setup("--apply")
    assert host.files() == applied
    (backup,) = (host.folder / "backups").iterdir()
    assert contents(backup / host.etc.relative_to("/")) == former
    assert (host.etc / "main.cf").stat().st_mode & 0o777 == 0o640
    assert b"# Ours.\n" in applied["main.cf"]


def test_the_return_listener_is_the_one_in_the_manual(host):
    host.setup("--apply")
    made = host.postconf("-Px", f"{host.release}/inet", "return-cleanup/unix")

    main, master = (documented("The return listener", it) for it in ("main.cf", "master.cf"))
    host.write_postfix(main, master.replace("127.0.0.1:10026", host.release))
    assert sorted(made.splitlines()) == sorted(host.postconf("-Px").splitlines())


def test_each_listener_keeps_its_own_milters(host):
    host.write_postfix(
        "dkim = inet:localhost:8891\n"
        "smtpd_milters = $dkim { unix:av/sock, default_action=accept }\n"
        "milter_protocol = 2\ninbound_milters = unix:other",
        "smtp inet n - y - 1 postscreen\nsmtpd pass - - y - - smtpd\n"
        f"{SUBMISSION}  -o smtpd_milters=$dkim\n465 inet n - y - - smtpd -o smtpd_milters=\n"
        "2587 inet n - y - - smtpd -o smtpd_milters= -o syslog_name=postfix/submission\n"
        "2525 inet n - y - - smtpd -o smtpd_milters=$inbound_milters\n",
    )

    host.setup("--apply")

    optional = as_in_the_manual(host)
    others = "inet:localhost:8891 { unix:av/sock, default_action=accept }"
    assert host.milters("smtpd/pass") == f"{others}, {host.milter}"
    assert host.milters("submission/inet") == f"{optional}, inet:localhost:8891"
    assert host.milters("465/inet") == host.milters("2587/inet") == optional
    assert host.milters("2525/inet") == "unix:other"
    assert host.postconf("-Ph", "smtpd/pass/milter_protocol") == "6"


def test_submission_stops_depending_on_a_milter_that_it_inherited(host):
    host.write_postfix(f"smtpd_milters = {host.milter}", PORT_25 + SUBMISSION)

    host.setup("--apply")

    assert host.milters("submission/inet") == as_in_the_manual(host)


def test_a_port_that_another_filter_has_is_not_taken(host):
    host.config.write_text("smtp: null\n")
    host.write_postfix(
        "content_filter = amavis:[127.0.0.1]:10026",
        PORT_25 + "127.0.0.1:10027 inet n - n - - smtpd\n",
    )

    settings = yaml.safe_load("\n".join(json.loads(host.setup("--json").splitlines()[0])["lines"]))

    ports = {settings["milter"]["listen"][-5:], settings["quarantine"]["release_via"][-5:]}
    assert len(ports - {"10026", "10027"}) == 2


def test_a_chrooted_smtpd_is_given_only_a_socket_that_it_can_reach(host):
    host.config.write_text(f"smtp: null\nmilter: {{listen: 'unix:{host.folder}/spool/nb/m'}}")
    assert "inbound_milters=unix:nb/m" in host.setup()

    host.config.write_text(f"smtp: null\nmilter: {{listen: 'unix:{host.folder}/m'}}")
    assert "is chrooted and cannot reach" in host.setup(status=1)


def test_mail_that_meets_our_proxy_is_not_filtered_twice(host):
    host.config.write_text(host.config.read_text().replace("null", "{listen: '127.0.0.1:20025'}"))
    host.write_postfix(master=f"{PORT_25}  -o smtpd_proxy_filter=127.0.0.1:20025\n")
    assert "inbound_milters" not in host.setup()

    host.write_postfix(master=f"{PORT_25}  -o smtpd_proxy_filter=127.0.0.1:20024\n")
    assert "hides messages from milters" in host.setup(status=1)


def test_postfix_is_not_pointed_at_a_milter_that_is_down(host):
    host.config.write_text(f"smtp: null\nmilter: {{listen: '127.0.0.1:{free_port()}'}}\n")
    before = host.files()

    assert "Every change was undone" in host.setup("--apply", status=1)
    assert host.files() == before


def test_a_running_postfix_takes_mail_again_after_a_failed_step(host, monkeypatch):
    postfix = Postfix(master="smtpd pass - - n - - smtpd\n").start()
    host.etc = postfix.config_dir
    before = host.files()

    def no_greeting(*_, **__):
        raise SettingsError("no answer")

    monkeypatch.setattr("nbmilter.cli.setup.postfix.await_answer", no_greeting)
    try:
        assert "Postfix: no answer\nEvery change was undone" in host.setup("--apply", status=1)
        assert host.files() == before
        postfix.port = postfix.submission_port
        assert postfix.send(message()).code == 250
    finally:
        postfix.stop()


@pytest.mark.parametrize(
    ("main", "transport"),
    [("", "mailbox_transport"), ("virtual_mailbox_domains = example.test", "virtual_transport")],
)
def test_delivery_goes_through_dovecot_only_if_asked(host, make_dovecot, main, transport):
    dovecot = make_dovecot()
    host.write_postfix(main)
    assert "lmtp:unix" not in host.setup(dovecot=dovecot)

    host.setup("--lmtp", "--apply", dovecot=dovecot)

    assert host.postconf("-h", transport) == "lmtp:unix:private/dovecot-lmtp"
    assert f"{host.folder}/spool/private/dovecot-lmtp" in dovecot.run("doveconf", "-n")
    lmtp_settings = (dovecot.folder / "nbmilter/95-nbmilter-lmtp.conf").read_text()
    assert ("auth_username_format" in lmtp_settings) == (not main)
    assert "nothing to change." in host.setup("--lmtp", "--apply", dovecot=dovecot)


def test_the_sites_own_sieve_settings_stay_in_force(host, make_dovecot):
    require("dovecot")
    if installed_series() != "2.3":
        pytest.skip("2.4 merges these by itself")
    programs = host.folder / "programs"
    dovecot = make_dovecot(
        "protocol imap {\n  mail_plugins = quota\n}\n"
        "plugin {\n  sieve_before = /srv/first.sieve\n  sieve_extensions = +special-use\n"
        f"  sieve_global_extensions = +editheader\n  sieve_pipe_bin_dir = {programs}\n"
        "  imapsieve_mailbox1_name = Reports\n}\n"
    )

    host.setup("--apply", dovecot=dovecot)

    settings = dovecot.run("doveconf", "-n")
    for line in (
        "mail_plugins = quota imap_sieve",
        "sieve_before = /srv/first.sieve",
        f"sieve_before2 = {dovecot.folder}/nbmilter/nbmilter-file-spam.sieve",
        "sieve_global_extensions = +editheader +vnd.dovecot.environment +vnd.dovecot.pipe",
        "imapsieve_mailbox1_name = Reports",
        "imapsieve_mailbox2_name = Junk",
        "imapsieve_mailbox4_causes = FLAG",
    ):
        assert f"  {line}\n" in settings
    assert os.access(programs / "nbmilter-push", os.X_OK)


def test_the_junk_folder_goes_by_the_sites_name_for_it(host, make_dovecot):
    dovecot = make_dovecot(
        "namespace inbox {\n  prefix = INBOX/\n  mailbox Junk {\n    special_use =\n  }\n}\n"
    )

    host.setup("--apply", dovecot=dovecot)

    assert "INBOX/Déchets é&" in dovecot.run("doveconf", "-n")


def test_a_script_that_dovecot_refuses_undoes_everything(host, make_dovecot):
    dovecot = make_dovecot()
    (dovecot.folder / "nbmilter").mkdir()
    (dovecot.folder / "nbmilter/nbmilter-marked.sieve").write_text("nonsense")
    before = host.files(), contents(dovecot.folder)

    assert "Dovecot: sievec failed" in host.setup("--apply", dovecot=dovecot, status=1)

    assert (host.files(), contents(dovecot.folder)) == before
    assert names(dovecot.folder / "nbmilter") == ["nbmilter-marked.sieve"]


def test_every_file_for_dovecot_is_in_the_python_package():
    packaged = CHECKOUT / "nbmilter/cli/setup/dovecot_files"
    assert names(packaged) == names(CHECKOUT / "config/dovecot")


@pytest.mark.parametrize(
    "text",
    [
        "# kept",
        "workers: 1 # kept",
        "imap: # kept\nworkers: 1\n",
        "imap: null # kept\n",
        "imap: {} # kept\n",
        "imap: {settle_days: 2} # kept\n",
        "imap:\n    # kept é\n    settle_days: 2\n",
        "imap:\n  push_listen: null # kept\n",
        "imap:\n  push_listen:\n  settle_days: 2 # kept\n",
        "{workers: 1} # kept",
    ],
)
def test_a_setting_is_added_and_comments_stay(text):
    changed = with_setting(text, "imap", "push_listen", "unix:/a")

    assert yaml.safe_load(changed)["imap"]["push_listen"] == "unix:/a"
    assert "# kept" in changed


def test_settings_that_an_edit_would_change_elsewhere_are_left_to_the_postmaster():
    with pytest.raises(SettingsError, match="by hand"):
        with_setting("web: &same {listen: null}\nmilter: *same\n", "milter", "listen", "a:1")
