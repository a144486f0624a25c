"""Reading Dovecot's settings through `doveconf`."""

import re
from pathlib import Path
from typing import NamedTuple

from nbmilter.cli.setup.machine import run


class JunkFolder(NamedTuple):
    """Where spam goes. `namespace` is None if the settings declare no namespace for Inbox."""

    namespace: str | None
    prefix: str
    name: str


class DovecotConfig:
    """Dovecot's settings as they are now."""

    def __init__(self, file: Path | None) -> None:
        self._choice: list[str | Path] = ["-c", file] if file else []
        self.text = self.run("doveconf", "-n")
        """The settings that differ from the defaults."""
        # The first line is "# 2.3.19.1 (9b53102964): /etc/dovecot/dovecot.conf".
        heading = self.text.partition("\n")[0]
        self.series = heading.removeprefix("# ")[:3]
        self.file = (file or Path(heading.rpartition(": ")[2])).absolute()
        self.protocols = re.findall(r"\w+", self.value("protocols"))

    def run(self, program: str, *arguments: str | Path) -> str:
        return run(program, *self._choice, *arguments)

    def value(self, name: str) -> str:
        return self.run("doveconf", "-h", name).strip()

    def written(self, name: str) -> str:
        """Return a setting that has no default, as those of plugins have none in 2.3."""
        found = re.search(rf"(?m)^ *{name} = (.*)", self.text)
        return found[1] if found else ""

    def has_sieve(self) -> bool:
        return any(Path(self.value("mail_plugin_dir")).glob("*_imap_sieve_plugin.so"))

    def is_running(self) -> bool:
        try:
            pid = Path(self.value("base_dir"), "master.pid").read_text().strip()
        except OSError:
            return False
        return Path("/proc", pid).exists()

    def junk_folder(self) -> JunkFolder:
        for namespace, block in re.findall(r"(?ms)^namespace (\S+) \{\n(.*?)^\}", self.text):
            if "inbox = yes" in block:
                prefix = re.search(r"(?m)^  prefix = (.*)", block)
                names = re.findall(r'mailbox "?(.+?)"? \{[^}]*special_use = .*Junk', block)
                name = names[0] if names and "Junk" not in names else "Junk"
                return JunkFolder(namespace, prefix[1] if prefix else "", name)
        return JunkFolder(None, "", "Junk")
