"""What Dovecot needs: the files of config/dovecot, merged with the site's own Sieve settings."""

import grp
import re
from importlib.resources import files
from itertools import count
from pathlib import Path

from nbmilter.cli.setup.doveconf import DovecotConfig
from nbmilter.cli.setup.steps import SetupStep
from nbmilter.config.values import Address

PUSH_SOCKET = Address("unix:/run/nbmilter/learn.sock")
PUSH_GROUP = "nbmilter"

_SHIPPED_FOLDER = "/etc/dovecot/nbmilter"
_LMTP = """service lmtp {{
  unix_listener {socket} {{
    user = postfix
    group = postfix
    mode = 0600
  }}
}}
"""
_WITHOUT_DOMAIN = {"2.3": "%Ln", "2.4": "%{user | username | lower}"}


def sieve_obstacle(dovecot: DovecotConfig) -> str | None:
    if dovecot.series not in ("2.3", "2.4"):
        return f"Dovecot {dovecot.series} is not supported; 2.3 and 2.4 are."
    if not dovecot.has_sieve():
        return "For Junk and for learning from moves, install dovecot-sieve and run this again."
    return None


def _shipped(name: str) -> str:
    return (files("nbmilter.cli.setup") / "dovecot_files" / name).read_text()


class DovecotPlan:
    """Collects the files that this Dovecot still lacks."""

    def __init__(self, dovecot: DovecotConfig) -> None:
        self._dovecot = dovecot
        self._junk = dovecot.junk_folder()
        self._folder = dovecot.file.parent / "nbmilter"
        self._scripts: dict[Path, str] = {}
        self._settings: dict[str, str] = {}
        self._notes: list[str] = []

    def file_spam(self) -> None:
        self._add_scripts("file-spam")
        if "nbmilter-file-spam.sieve" in self._dovecot.text:
            return
        text = self._template("file-spam")
        if self._junk.namespace:
            text = text.replace("namespace inbox", f"namespace {self._junk.namespace}")
        else:
            # Declaring any namespace ends the implicit one, and logins fail without an Inbox.
            text = text.replace("namespace inbox {", "namespace inbox {\n  inbox = yes")
        names = (f"sieve_before{number if number > 1 else ''}" for number in count(1))
        free = next(name for name in names if not self._dovecot.written(name))
        self._settings["file-spam"] = text.replace("sieve_before =", f"{free} =")

    def push_moves(self, socket: Address) -> bool:
        """Tell whether Dovecot will report to `socket`."""
        if "imap" not in self._dovecot.protocols:
            self._notes.append("To learn from moves, install dovecot-imapd and run this again.")
            return False
        try:
            grp.getgrnam(PUSH_GROUP)
        except KeyError:  # Every IMAP login would fail on the unknown group.
            self._notes.append(f"Moves cannot be pushed until the group {PUSH_GROUP} exists.")
            return False
        programs = Path(self._dovecot.written("sieve_pipe_bin_dir") or self._folder)
        program = _shipped("nbmilter-push").replace(PUSH_SOCKET.path, socket.path)
        self._scripts[programs / "nbmilter-push"] = program
        self._add_scripts("junked", "rescued", "marked")
        if "nbmilter-junked.sieve" in self._dovecot.text:
            return True
        text = self._template("push").replace(
            "= $mail_access_groups nbmilter", f"= $mail_access_groups {PUSH_GROUP}"
        )
        text = re.sub(r"(?<=sieve_pipe_bin_dir = ).*", lambda _: str(programs), text)
        # Dovecot stops reading the numbered rules at the first gap.
        used = next(
            n for n in count() if not self._dovecot.written(f"imapsieve_mailbox{n + 1}_name")
        )
        text = re.sub(r"(?<=imapsieve_mailbox)\d", lambda it: str(int(it[0]) + used), text)
        self._settings["push"] = text
        return True

    def take_lmtp(self, socket: Path, *, system_users: bool) -> None:
        text = _LMTP.format(socket=socket)
        if system_users:
            # Postfix gives user@domain, and the system knows only the user.
            without_domain = _WITHOUT_DOMAIN[self._dovecot.series]
            text += f"protocol lmtp {{\n  auth_username_format = {without_domain}\n}}\n"
        self._settings["lmtp"] = text

    def step(self) -> SetupStep:
        step = SetupStep("Dovecot", notes=self._notes)
        # A script that is there already may have been edited.
        scripts = {path: text for path, text in self._scripts.items() if not path.exists()}
        step.lines = [f"# {path}: copied from config/dovecot" for path in scripts]
        step.files = {path: text.encode() for path, text in scripts.items()}
        drop_in = self._drop_in_is_read_last()
        folder = self._dovecot.file.parent / "conf.d" if drop_in else self._folder
        settings = {folder / f"95-nbmilter-{name}.conf": it for name, it in self._settings.items()}
        for path, text in settings.items():
            step.lines += [f"# {path}", *filter(None, text.splitlines())]
            step.files[path] = text.encode()
        main = self._dovecot.file.read_bytes()
        includes = [
            f"!include {path}" for path in settings if f"\n!include {path}".encode() not in main
        ]
        if includes and not drop_in:
            step.lines += [f"# {self._dovecot.file}, at its end", *includes]
            step.files[self._dovecot.file] = main + "\n".join(["", *includes, ""]).encode()
        if not step.files:
            return step
        # The mail users cannot write the compiled form next to the source.
        sources = [path for path in self._scripts if path.suffix == ".sieve"]
        step.lines += [*(f"sievec {path}" for path in sources), "doveadm reload"]
        is_running = self._dovecot.is_running()

        def reload() -> None:
            if is_running:
                self._dovecot.run("doveadm", "reload")

        def activate() -> None:
            self._dovecot.run("doveconf", "-n")
            reload()
            for path in sources:
                self._dovecot.run("sievec", path)

        def recover() -> None:
            for path in sources:
                if not path.exists():
                    path.with_suffix(".svbin").unlink(missing_ok=True)
            reload()

        step.activate, step.recover = activate, recover
        return step

    def _add_scripts(self, *names: str) -> None:
        for name in names:
            file = f"nbmilter-{name}.sieve"
            self._scripts[self._folder / file] = _shipped(file)

    def _template(self, name: str) -> str:
        """Return a shipped file with this site's paths, Junk folder and lists."""
        text = re.sub(r"(?m)^ *#.*\n", "", _shipped(f"{self._dovecot.series}-{name}.conf"))
        text = text.replace(_SHIPPED_FOLDER, str(self._folder)).lstrip()
        _, prefix, junk = self._junk
        if junk != "Junk":
            text = text.replace("mailbox Junk", f'mailbox "{junk}"')
        if prefix + junk != "Junk":
            text = re.sub(
                r"(?<=_name = )Junk|(?<=_from = )Junk|(?<=_from )Junk",
                lambda _: f'"{prefix}{junk}"',
                text,
            )
        # 2.4 adds to a list, where 2.3 replaces it.
        return re.sub(r"(sieve_plugins|sieve_global_extensions) = (.*)", self._merged, text)

    def _merged(self, setting: re.Match[str]) -> str:
        present = self._dovecot.written(setting[1]).split()
        # An extension that is made global is taken away from the users' own scripts.
        enabled = {
            it.lstrip("+") for it in present + self._dovecot.written("sieve_extensions").split()
        }
        added = [it for it in setting[2].split() if it.lstrip("+") not in enabled]
        return f"{setting[1]} = {' '.join(present + added)}"

    def _drop_in_is_read_last(self) -> bool:
        """Tell whether a file in conf.d would have the last word, as a merged list must."""
        root = self._dovecot.file.parent
        main = self._dovecot.file.read_text(errors="replace")
        include = re.search(r"(?m)^!include(_try)? +(\S*/)?conf\.d/\*\.conf$", main)
        if not include:
            return False
        rest = re.sub(r"(?m)#.*|^!include_try local\.conf$", "", main[include.end() :])
        later = [it for it in root.glob("conf.d/*.conf") if it.name > "95-nbmilter-~"]
        return not (rest.strip() or later or (root / "local.conf").exists())
