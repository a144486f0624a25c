"""A private Dovecot, set up with the files of config/dovecot, and a user's mail program."""

import grp
import hmac
import json
import os
import re
import shutil
import signal
import subprocess
import time
from base64 import b64encode, urlsafe_b64encode
from datetime import UTC, datetime
from itertools import count

import trustme
from imapclient import IMAPClient

from nbmilter.mail.stamp import Stamp, stamp_message
from nbmilter.records import Verdict
from tests.servers.daemon import CHECKOUT
from tests.servers.dovecot_settings import BASE
from tests.servers.ports import free_port, is_listening, wait_for
from tests.servers.postfix import MAIL_UID
from tests.servers.programs import public_folder, require

PASSWORD = "password-of-a-user"
MASTER, MASTER_PASSWORD = "nbmilter", 'pässword "of" the master'
SOCKET_GROUP = "mail"
"""Stands in for the group nbmilter. The mail user is not a member."""

_OUR_GROUP = re.compile(r"(?<=_groups )nbmilter|nbmilter(?= = yes)")
_deliveries = count()


def installed_series():
    return subprocess.check_output([require("dovecot"), "--version"], text=True)[:3]


def stamped(message, verdict):
    """Return the message as one delivery through the filter would leave it."""
    score = 9 if verdict == "spam" else -3
    stamp = Stamp(f"id{next(_deliveries)}", Verdict(verdict), score, 5, 0.5)
    return b"".join(stamp_message(message, stamp.headers("filter.example.test")))


class Dovecot:
    """`shipped` names files of config/dovecot to include. `users` adds names to `new_user`'s."""

    def __init__(self, *shipped, conf=None, users=(), spare_users=200):
        self._dovecot = require("dovecot", as_root=True)
        series = installed_series()
        self.folder = public_folder("dovecot")
        self.port, self.tls_port, self.lmtp_port = free_port(), free_port(), free_port()
        self.push_socket = self.folder / "push/learn.sock"
        self.ca_file = self.folder / "ca.pem"
        self.password_file = self.folder / "password"
        self.master_password_file = self.folder / "master-password"
        spare = [f"user{number}" for number in range(spare_users)]
        self._spare = iter(spare)
        for name in ("mail", "home"):
            (self.folder / name).mkdir()
            os.chown(self.folder / name, MAIL_UID, MAIL_UID)
        # Set-group-id, so that the socket gets the group without the daemon being a member.
        self.push_socket.parent.mkdir()
        os.chown(self.push_socket.parent, 0, grp.getgrnam(SOCKET_GROUP).gr_gid)
        self.push_socket.parent.chmod(0o2755)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        certificate.write_to_path(self.folder / "server.pem")
        self.password_file.write_text(f"{PASSWORD}\n")
        self.master_password_file.write_text(f"{MASTER_PASSWORD}\n")
        (self.folder / "masters").write_text(f"{MASTER}:{{PLAIN}}{MASTER_PASSWORD}\n")
        with (self.folder / "users").open("w") as file:
            for user in (*spare, *users):
                name, _, extra_fields = user.partition(" ")
                file.write(f"{name}:{{PLAIN}}{PASSWORD}::::::{extra_fields}\n")
        text = (BASE[series] + (conf[series] if conf else "")).format(uid=MAIL_UID, **vars(self))
        text += "".join(f"!include nbmilter/{series}-{name}.conf\n" for name in shipped)
        self._conf = self.folder / "dovecot.conf"
        self._conf.write_text(text)
        if shipped:
            self._install_scripts()

    def _install_scripts(self):
        scripts = shutil.copytree(CHECKOUT / "config/dovecot", self.folder / "nbmilter")
        for file in scripts.iterdir():
            text = file.read_text().replace("/etc/dovecot/nbmilter", str(scripts))
            text = text.replace("/run/nbmilter/learn.sock", str(self.push_socket))
            file.write_text(_OUR_GROUP.sub(SOCKET_GROUP, text))
            os.utime(file, (1, 1))  # A compiled script must be newer than its source.

    def start(self):
        self._process = subprocess.Popen(
            [self._dovecot, "-F", "-c", self._conf],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_for(lambda: is_listening(self.port) or self._process.poll(), "Dovecot to start")
        assert self._process.poll() is None
        return self

    def stop(self):
        os.killpg(self._process.pid, signal.SIGKILL)  # Asked nicely, it takes seconds.
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, program, *arguments):
        command = [require(program), "-c", self._conf, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    @property
    def log(self):
        return (self.folder / "dovecot.log").read_text(errors="replace")

    def new_user(self, folders=("Junk", "Trash", "Archive")):
        return self.log_in(next(self._spare), folders)

    def log_in(self, name, folders=()):
        return MailUser(self, name, folders)

    def account(self, login, **changes):
        """Return an entry for imap.accounts."""
        entry = {"host": "127.0.0.1", "port": self.port, "tls": "none", "username": str(login)}
        return entry | {"password_file": str(self.password_file)} | changes

    def token(self, user):
        """Return an OAuth2 token. 2.3 checks it as a password, and 2.4 as a signed JWT."""
        if installed_series() == "2.3":
            return PASSWORD
        key_file = self.folder / "keys/default/HS256/default"
        key_file.parent.mkdir(parents=True, exist_ok=True)
        key_file.write_bytes(b64encode(PASSWORD.encode()))
        parts = {"alg": "HS256", "typ": "JWT"}, {"sub": str(user), "exp": int(time.time()) + 600}
        signed = b".".join(urlsafe_b64encode(json.dumps(it).encode()).rstrip(b"=") for it in parts)
        signature = urlsafe_b64encode(hmac.digest(PASSWORD.encode(), signed, "sha256"))
        return (signed + b"." + signature.rstrip(b"=")).decode()

    def master_account(self, users_file, users, **changes):
        users_file.write_text("".join(f"{user}\n" for user in users))
        files = {"password_file": str(self.master_password_file), "users_file": str(users_file)}
        return self.account(MASTER, **files | changes)

    def maildir(self, user, folder="INBOX"):
        return self.folder / "mail" / str(user) / ("" if folder == "INBOX" else f".{folder}")

    def fill(self, user, folder, messages, flags="S"):
        """Write mail straight into a Maildir, oldest first. It is far quicker than APPEND."""
        maildir = self.maildir(user, folder)
        for part in ("cur", "new", "tmp"):
            (maildir / part).mkdir(parents=True, exist_ok=True)
        for path in (self.maildir(user), maildir, *maildir.iterdir()):
            os.chown(path, MAIL_UID, MAIL_UID)
        for number, message in enumerate(messages):
            (maildir / f"cur/{1_700_000_000 + number}.M1P1.test:2,{flags}").write_bytes(message)


class MailUser:
    """Does what a mail program does. A message is named by its folder and UID."""

    def __init__(self, dovecot, name, folders):
        self.name = name
        self.imap = IMAPClient("127.0.0.1", dovecot.port, ssl=False, timeout=30)
        self.imap.plain_login(name, PASSWORD)
        for folder in folders:
            self.imap.create_folder(folder)

    def __str__(self):
        return self.name

    def receive(self, folder, message, *flags, days_ago=0):
        date = datetime.fromtimestamp(time.time() - days_ago * 86_400, UTC)
        answer = self.imap.append(folder, message, flags, date)
        return folder, int(answer.split(b"]")[0].split()[-1])

    def move(self, place, target):
        self._select(place).move([place[1]], target)
        return self.newest(target)

    def copy(self, place, target):
        self._select(place).copy([place[1]], target)
        return self.newest(target)

    def mark(self, place, *flags, clear=()):
        self._select(place).remove_flags([place[1]], clear)
        self.imap.add_flags([place[1]], flags)

    def expunge(self, place):
        self.mark(place, "\\Deleted")
        self.imap.expunge()

    def newest(self, folder):
        self.imap.noop()  # The status of the open folder lags otherwise.
        return folder, self.imap.folder_status(folder, ["UIDNEXT"])[b"UIDNEXT"] - 1

    def messages(self, folder):
        self.imap.select_folder(folder, readonly=True)
        found = self.imap.fetch(self.imap.search(), ["BODY.PEEK[]"])
        return [items[b"BODY[]"] for items in found.values()]

    def _select(self, place):
        self.imap.select_folder(place[0])
        return self.imap
