"""A private Postfix, set up with the lines of docs/postfix.md."""

import os
import re
import shutil
import signal
import subprocess

import psutil
import yaml

from tests.servers.client import send
from tests.servers.daemon import CHECKOUT, merged
from tests.servers.ports import free_port, is_listening, wait_for
from tests.servers.programs import public_folder, require

MILTER = "Milter"
BEFORE_QUEUE = "Before the queue"
AFTER_QUEUE = "After the queue"
PROXY_PROTOCOL = "With the PROXY protocol"
XCLIENT = "With XCLIENT"
SUBMISSION = "The submission ports"
PLACEMENTS = (MILTER, BEFORE_QUEUE, AFTER_QUEUE, PROXY_PROTOCOL, XCLIENT)

FOREIGN_CLIENT = "127.0.0.9"
"""A loopback address outside Postfix's mynetworks."""
MAILBOXES = ("alice", "bob", "carol", "postmaster")
MAIL_UID = 65534

_MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/spool
data_directory = {folder}/data
maillog_file_prefixes = {folder}
maillog_file = {folder}/postfix.log
myhostname = mx.example.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.1/32
mydestination =
alias_maps =
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
default_transport = error
relay_transport = error
transport_maps = inline:{{elsewhere.example=discard:}}
in_flow_delay = 0
smtpd_error_sleep_time = 0
virtual_mailbox_domains = example.test
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = inline:{{{mailboxes}}}
virtual_uid_maps = static:{uid}
virtual_gid_maps = static:{uid}
"""
_MASTER = """
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
showq unix n - n - - showq
anvil unix - - n - 1 anvil
flush unix n - n - 0 flush
virtual unix - n n - - virtual
postlog unix-dgram n - n - 1 postlogd
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
retry unix - - n - - error
"""
_QUEUES = "active bounce corrupt defer deferred flush hold incoming private public trace"
_PLAIN_SERVICES = ("proxymap", "error", "discard", "smtp", "lmtp", "scache")


def documented(section, file):
    """Return the blocks of one section of the guide that start with `# FILE`."""
    guide = (CHECKOUT / "docs/postfix.md").read_text()
    text = re.search(rf"(?ms)^##+ {section}\n(.*?)(?=^##|\Z)", guide)[1]
    return "".join(re.findall(rf"(?s)```\w*\n# {re.escape(file)}\n(.*?)```", text))


class Postfix:
    """Takes mail on `port` (port 25's stand-in) and delivers example.test to Maildirs.

    `filter_settings` are the settings that the guide gives nbmilter for this placement.
    """

    def __init__(self, *sections, main="", master=""):
        self._postfix = require("postfix", as_root=True)
        self.folder = public_folder("postfix")
        self.config_dir = self.folder / "etc"
        self.mail_dir = self.folder / "mail"
        self.port, self.submission_port = free_port(), free_port()
        self.ports = {number: free_port() for number in (8891, 10025, 10026, 10027, 10028)}
        sections = ("The return listener", *sections)
        self.filter_settings = {}
        for section in sections:
            found = yaml.safe_load(self._localised(documented(section, "nbmilter.yaml")))
            self.filter_settings = merged(self.filter_settings, found or {})
        if self.filter_settings.get("smtp"):
            self.filter_settings["smtp"] |= {"tls_certificate": None, "tls_key": None}
        for name in ("etc", "spool", "data", "mail"):
            (self.folder / name).mkdir()
        shutil.chown(self.folder / "data", "postfix")
        os.chown(self.mail_dir, MAIL_UID, MAIL_UID)
        mailboxes = ", ".join(f"{name}@example.test={name}/" for name in MAILBOXES)
        main_cf = _MAIN.format(folder=self.folder, mailboxes=mailboxes, uid=MAIL_UID)
        main_cf += "".join(documented(section, "main.cf") for section in sections) + main
        master_cf = _MASTER + "".join(f"{it} unix - - n - - {it}\n" for it in _PLAIN_SERVICES)
        if SUBMISSION not in sections:
            master_cf += f"127.0.0.1:{self.submission_port} inet n - n - - smtpd\n"
        master_cf += "".join(documented(section, "master.cf") for section in sections) + master
        for name, text in (("main.cf", main_cf), ("master.cf", master_cf)):
            (self.config_dir / name).write_text(self._localised(text) + "\n")
            os.utime(self.config_dir / name, (0, 0))  # Postfix waits for fresh files to settle.

    def _localised(self, text):
        text = text.replace("smtp inet n - y", f"127.0.0.1:{self.port} inet n - n")
        submission = f"127.0.0.1:{self.submission_port} inet n - n"
        text = text.replace("submission inet n - y", submission)
        text = text.replace("0.0.0.0:25", f"127.0.0.1:{self.port}")
        return re.sub(r":(8891|1002[5-8])\b", lambda it: f":{self.ports[int(it[1])]}", text)

    def start(self):
        # `postfix start` spends seconds auditing the installation, so only the queue is made.
        spool = self.folder / "spool"
        (spool / "pid").mkdir(exist_ok=True)
        for name in _QUEUES.split():
            (spool / name).mkdir(exist_ok=True)
            shutil.chown(spool / name, "postfix")
        daemons = self.run("postconf", "-h", "daemon_directory").strip()
        self._master = subprocess.Popen(
            [f"{daemons}/master", "-c", self.config_dir], stdin=subprocess.DEVNULL
        )
        wait_for(lambda: is_listening(self.submission_port), "Postfix to start")
        return self

    def reconfigure(self, *assignments):
        self._end_master()
        self.run("postconf", "-e", *assignments)
        os.utime(self.config_dir / "main.cf", (0, 0))
        self.start()

    def _end_master(self):
        self._master.send_signal(signal.SIGTERM)
        self._master.wait()

    def stop(self):
        self._end_master()
        shutil.rmtree(self.folder, ignore_errors=True)

    def processes(self):
        return psutil.Process(self._master.pid).children()

    def run(self, program, *arguments):
        command = [require(program), "-c", self.config_dir, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    @property
    def log(self):
        return (self.folder / "postfix.log").read_text(errors="replace")

    def send(self, message, *arguments, source=FOREIGN_CLIENT, **options):
        return send(self.port, message, *arguments, source=source, **options)

    def settle(self, seconds=30):
        """Wait until the queue is empty."""
        queues = [self.folder / "spool" / name for name in ("incoming", "active", "deferred")]

        def is_empty():
            # Twice, because a message can move between queues while we look.
            return not any(files for queue in queues * 2 for *_, files in os.walk(queue))

        wait_for(is_empty, "Postfix's queue to empty", seconds)

    def take_mail(self, user="alice"):
        """Settle, then remove and return the user's new mail, oldest first, with CRLF ends."""
        self.settle()
        files = sorted((self.mail_dir / user / "new").glob("*"), key=lambda it: it.stat().st_mtime)
        messages = [file.read_bytes().replace(b"\n", b"\r\n") for file in files]
        for file in files:
            file.unlink()
        return messages
