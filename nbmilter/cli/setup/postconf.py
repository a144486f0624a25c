"""Reading and editing Postfix's files through `postconf`. MAIL_CONFIG picks the instance."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nbmilter.cli.setup.machine import run


def _postconf(*arguments: str) -> dict[str, str]:
    pairs = (line.partition(" =") for line in run("postconf", *arguments).splitlines())
    return {name: value.strip() for name, _, value in pairs}


class PostfixConfig:
    """main.cf and master.cf as they are now. A service is named as `smtp/inet` is."""

    def __init__(self) -> None:
        self.main = _postconf("-x")
        self._written = _postconf() | _postconf("-P")
        self._options = _postconf("-Px")
        self._fields = _postconf("-F")
        self.folder = Path(self.main["config_directory"])
        self.queue = Path(self.main["queue_directory"])
        self.services = {
            name.removesuffix("/command"): command.split()[0]
            for name, command in self._fields.items()
            if name.endswith("/command")
        }
        """Each service's program."""

    def value(self, service: str, name: str) -> str:
        """Return the value in force for a service."""
        return self._options.get(f"{service}/{name}", self.main.get(name, ""))

    def as_written(self, service: str, name: str) -> str:
        """The same, with `$name` left unexpanded."""
        return self._written.get(f"{service}/{name}", self._written.get(name, ""))

    def defines(self, name: str) -> bool:
        # postconf does not list a parameter of the site's own that nothing uses.
        main_cf = (self.folder / "main.cf").read_text(errors="replace")
        return bool(re.search(rf"(?m)^{re.escape(name)}\s*=", main_cf))

    def is_chrooted(self, service: str) -> bool:
        chroot = self._fields[f"{service}/chroot"]
        # postconf(5): the default was "y" before compatibility level 1.
        return chroot == "y" or (chroot == "-" and self.main["compatibility_level"] == "0")

    def mentioned_ports(self) -> set[int]:
        """Return the ports of listeners and of other filters, which may be stopped just now."""
        text = " ".join([*self.main.values(), *self._options.values(), *self.services])
        return {int(port) for port in re.findall(r"(?:[: ])(\d{4,5})\b", text)}

    def edited(self, edits: Sequence[Sequence[str]]) -> dict[Path, bytes]:
        """Return the files that these calls of postconf would change, by making them on copies."""
        # main.cf comes first: its new parameters do nothing until master.cf names them.
        originals = [self.folder / "main.cf", self.folder / "master.cf"]
        with tempfile.TemporaryDirectory() as folder:
            copies = [Path(shutil.copy(path, folder)) for path in originals]
            for arguments in edits:
                for copy in copies:
                    os.utime(copy, (0, 0))  # postconf waits for a fresh file to settle.
                run("postconf", "-c", folder, *arguments)
            contents = zip(originals, map(Path.read_bytes, copies), strict=True)
            return {path: new for path, new in contents if new != path.read_bytes()}
