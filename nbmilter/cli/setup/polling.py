"""The lines for reading every mailbox over IMAP.

They are only ever printed: a password that opens everyone's mail is the postmaster's to make.
"""

import re
from pathlib import Path

from nbmilter.cli.setup.doveconf import DovecotConfig

_PASSDB = {
    "2.3": "passdb {{\n  driver = passwd-file\n  args = {file}",
    "2.4": "passdb nbmilter {{\n  driver = passwd-file\n  passwd_file_path = {file}",
}
# Dovecot would list the daemons' accounts too. Debian gives people these ids.
_LIST_PEOPLE = "getent passwd | awk -F: '$3 >= 1000 && $3 < 60000 {print $1}'"
_LINES = """\
openssl rand -hex 24 | install -o nbmilter -m 600 /dev/stdin {ours}/master
echo "nbmilter:{{SHA512-CRYPT}}$(openssl passwd -6 -in {ours}/master)" |
  install -g dovecot -m 640 /dev/stdin {masters}
{list_users} > {ours}/users
# {main}, at its end
{passdb}
  master = yes{check_user}
}}
# {config}, under imap:
  accounts:
    - host: 127.0.0.1
      tls: none
      username: nbmilter
      password_file: {ours}/master
      users_file: {ours}/users
# Then:
systemctl restart dovecot && nbmilter imap sync && systemctl reload nbmilter"""


def polling_lines(dovecot: DovecotConfig, config: Path) -> list[str]:
    masters = dovecot.file.parent / "nbmilter-masters"
    # PAM cannot confirm a user without their password, so the master's login would always fail.
    has_pam = re.search(r"driver = pam$|^passdb pam ", dovecot.text, re.MULTILINE)
    has_system_users = re.search(r"driver = passwd$|^userdb passwd ", dovecot.text, re.MULTILINE)
    return _LINES.format(
        check_user="" if has_pam else "\n  result_success = continue",
        list_users=_LIST_PEOPLE if has_system_users else "doveadm user '*'",
        ours=config.parent,
        config=config,
        main=dovecot.file,
        masters=masters,
        passdb=_PASSDB[dovecot.series].format(file=masters),
    ).splitlines()
