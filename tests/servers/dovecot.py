"""A private Dovecot, set up with the files of config/dovecot, and a user's mail program."""

import grp
import os
import shutil
import signal
import subprocess
import time
from datetime import UTC, datetime
from itertools import count

import trustme
from imapclient import IMAPClient

from nbmilter.mail.stamp import Stamp, stamp_message
from nbmilter.records import Verdict
from tests.servers.daemon import CHECKOUT
from tests.servers.ports import free_port, is_listening, wait_for
from tests.servers.postfix import MAIL_UID
from tests.servers.programs import public_folder, require

PASSWORD = "password-of-a-user"
MASTER, MASTER_PASSWORD = "nbmilter", 'pässword "of" the master'
SOCKET_GROUP = "mail"
"""Stands in for the group nbmilter. The mail user is not a member."""

_CONF = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
hostname = imap.example.test
postmaster_address = postmaster@example.test
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
mail_location = maildir:{folder}/mail/%n
mail_fsync = never
auth_username_format = %Ln
auth_master_user_separator = *
auth_failure_delay = 0
auth_mechanisms = plain xoauth2 oauthbearer
passdb {{
  driver = passwd-file
  args = {folder}/masters
  master = yes
  result_success = continue
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
  default_fields = uid={uid} gid={uid} home={folder}/home/%n
}}
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Junk {{
    special_use = \\Junk
  }}
  mailbox Trash {{
    special_use = \\Trash
  }}
  mailbox Rubbish {{
    special_use = \\Trash
  }}
  mailbox "Déchets é&" {{
    special_use = \\Junk
  }}
}}
service imap-login {{
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
service anvil {{
  # Otherwise one wrong password would slow every later login from this address.
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""
_deliveries = count()


def stamped(message, verdict):
    """Return the message as one delivery through the filter would leave it."""
    score = 9 if verdict == "spam" else -3
    stamp = Stamp(f"id{next(_deliveries)}", Verdict(verdict), score, 5, 0.5)
    return b"".join(stamp_message(message, stamp.headers("filter.example.test")))


class Dovecot:
    """`shipped` names files of config/dovecot to include. `users` adds names to `new_user`'s."""

    def __init__(self, *shipped, conf="", users=(), spare_users=200):
        self._dovecot = require("dovecot", as_root=True)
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
        text = _CONF.format(uid=MAIL_UID, **vars(self)) + conf.replace("FOLDER", str(self.folder))
        self._conf = self.folder / "dovecot.conf"
        self._conf.write_text(text + "".join(f"!include nbmilter/{name}\n" for name in shipped))
        if shipped:
            self._install_scripts()

    def _install_scripts(self):
        scripts = shutil.copytree(CHECKOUT / "config/dovecot", self.folder / "nbmilter")
        for file in scripts.iterdir():
            text = file.read_text().replace("/etc/dovecot/nbmilter", str(scripts))
            text = text.replace("/run/nbmilter/learn.sock", str(self.push_socket))
            file.write_text(text.replace("_groups nbmilter", f"_groups {SOCKET_GROUP}"))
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
