"""Which mailbox an address leads to, by the operator's map. Only its reader gets its digests."""

import logging
import subprocess
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from nbmilter.config.web import PLAIN_ADDRESS, DigestSettings
from nbmilter.errors import SettingsError
from nbmilter.mail.addresses import mailbox_of
from nbmilter.records import Envelope
from nbmilter.store.digests import DigestStore
from nbmilter.store.sql.database import Database
from nbmilter.text import printable

log = logging.getLogger(__name__)

_COMMAND_SECONDS = 60
_COMMAND_SECONDS_FOR_MAIL = 2
_ANSWER_SECONDS = 900
_RETRY_SECONDS = 30
_FILE_SECONDS = 1
_MOST_ANSWERS = 100_000


class Aliases:
    """The map as scoring needs it: in memory, and as it last was while it cannot be read."""

    def __init__(self, settings: DigestSettings) -> None:
        self._settings = settings
        self._readers: dict[str, str] = {}
        self._ask_again_at: dict[str, float] = {}
        self._paused_until = 0.0

    def mailbox_of(self, address: str) -> str:
        mailbox = mailbox_of(address)
        return self._readers.get(mailbox, mailbox)

    def unknown(self, envelope: Envelope) -> list[str]:
        """List the recipients about whom the command must be asked."""
        if not self._settings.mailboxes_command or (now := time.monotonic()) < self._paused_until:
            return []
        mailboxes = dict.fromkeys(mailbox_of(path.address) for path in envelope.recipients)
        return [it for it in mailboxes if self._ask_again_at.get(it, 0) <= now]

    def look_up(self, envelope: Envelope) -> None:
        file = self._settings.mailboxes_file
        try:
            if file and time.monotonic() >= self._paused_until:
                self._paused_until = time.monotonic() + _FILE_SECONDS
                self._readers = _read_file(file)
            elif asked := self.unknown(envelope):
                self._note(asked, readers_of(self._settings, asked, _COMMAND_SECONDS_FOR_MAIL))
        except SettingsError as error:
            self._paused_until = time.monotonic() + _RETRY_SECONDS
            log.error("aliases stay as they were: %s", error)

    def _note(self, asked: list[str], readers: dict[str, str]) -> None:
        if len(self._ask_again_at) > _MOST_ANSWERS:
            self._readers, self._ask_again_at = {}, {}
        self._readers |= {mailbox: readers.get(mailbox, mailbox) for mailbox in asked}
        self._ask_again_at |= dict.fromkeys(asked, time.monotonic() + _ANSWER_SECONDS)


def person_of(settings: DigestSettings, name: str) -> str:
    """Return the address of the person behind an address. A login stays as it is."""
    mailbox = mailbox_of(name)
    return readers_of(settings, [mailbox]).get(mailbox, mailbox)


def readers_of(
    settings: DigestSettings, mailboxes: Sequence[str], seconds: float = _COMMAND_SECONDS
) -> dict[str, str]:
    """Map those of `mailboxes` that have exactly one reader to that reader's address."""
    if not (mailboxes and settings.has_mailboxes):
        return {}
    if settings.mailboxes_file:
        known = _read_file(settings.mailboxes_file)
    else:
        output = _run(settings.mailboxes_command, mailboxes, seconds)
        known = _parse(output, "digest.mailboxes_command", strict=False)
    return {mailbox: known[mailbox] for mailbox in mailboxes if mailbox in known}


def mailboxes_of(settings: DigestSettings, database: Database, reader: str) -> list[str]:
    """Name what a link opens. The map is asked anew, so an alias that has moved is closed."""
    if settings.mailboxes_file:
        readers = _read_file(settings.mailboxes_file)
    else:
        # A command cannot be asked for a reader's aliases, so we go by their digests.
        listed = DigestStore(database).mailboxes_read_by(reader)
        readers = readers_of(settings, sorted({reader, *listed}))
    return [mailbox for mailbox, its in readers.items() if its == reader]


def _read_file(path: Path) -> dict[str, str]:
    try:
        status = path.stat()
        return _read_version(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    except OSError as error:
        raise SettingsError(f"digest.mailboxes_file: {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"digest.mailboxes_file: {path}: save it as UTF-8") from None


@lru_cache(maxsize=1)
def _read_version(path: Path, _version: object) -> dict[str, str]:
    return _parse(path.read_text("utf-8-sig"), str(path), strict=True)


def _run(command: Sequence[str], mailboxes: Sequence[str], seconds: float) -> str:
    name = f"digest.mailboxes_command: {command[0]}"
    # Recipients are chosen by strangers, so they go to standard input and never to a shell.
    asked = "".join(f"{mailbox}\n" for mailbox in mailboxes if PLAIN_ADDRESS.fullmatch(mailbox))
    try:
        done = subprocess.run(command, input=asked.encode(), capture_output=True, timeout=seconds)
    except OSError as error:
        raise SettingsError(f"{name}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SettingsError(f"{name}: no answer in {seconds:g} seconds") from None
    # postmap and grep exit with 1, and say nothing, when they find nothing.
    if done.returncode and (done.returncode != 1 or done.stderr or done.stdout):
        complaint = printable(done.stderr.decode(errors="replace").strip()[-300:])
        raise SettingsError(f"{name}: exit status {done.returncode}: {complaint}")
    return done.stdout.decode(errors="replace")


def _parse(text: str, origin: str, *, strict: bool) -> dict[str, str]:
    """Unless `strict`, an answer that is not an address, such as a pipe, means "no reader"."""
    readers: dict[str, set[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition(" #")[0].replace(",", " ").split()
        if not words or words[0].startswith("#"):
            continue
        wrong = next((word for word in words if not PLAIN_ADDRESS.fullmatch(word)), None)
        if wrong is None:
            readers.setdefault(mailbox_of(words[0]), set()).update(
                map(mailbox_of, words[1:] or words)
            )
        elif strict:
            raise SettingsError(
                f"{origin}: line {number}: expected ADDRESS, or ALIAS and then ADDRESS; "
                f"got {wrong!r}"
            )
    # One of several readers could delete the others' mail, so such an alias is the operator's.
    return {mailbox: found.pop() for mailbox, found in readers.items() if len(found) == 1}
