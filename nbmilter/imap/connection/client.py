"""IMAPClient, mended where it or imaplib misreads a server."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import ProtocolError

_WITHOUT_UID = re.compile(rb"\d+ \((?!.*\bUID \d)", re.IGNORECASE)
_MODSEQ = re.compile(rb" ?\(MODSEQ \d+\)", re.IGNORECASE)
_FLAG_LIST = re.compile(rb"FLAGS \([^)]*\)", re.IGNORECASE)


class PatchedImapClient(IMAPClient):  # type: ignore[misc]
    """Every use of IMAPClient's and imaplib's private parts is in this class."""

    def _create_IMAP4(self) -> Any:
        connection = super()._create_IMAP4()
        read, take_replies = connection.read, connection._untagged_response

        def read_whole(size: int) -> Any:
            """From Python 3.14, imaplib takes a message that was cut short for protocol."""
            if len(data := read(size)) < size:
                raise connection.abort("socket error: EOF")
            return data

        def take_sound_replies(status: str, data: Any, name: str) -> Any:
            status, replies = take_replies(status, data, name)
            if name == "SEARCH":
                # The library cannot parse Cyrus's empty result, which still names a MODSEQ.
                return status, [it and _MODSEQ.sub(b"", it) for it in replies]
            return status, _mended(replies) if name == "FETCH" else replies

        connection.read, connection._untagged_response = read_whole, take_sound_replies
        return connection

    def fetch(self, uids: Sequence[int], items: Sequence[str]) -> Any:
        try:
            return super().fetch(uids, items)
        except ProtocolError:
            raise ProtocolError("its reply cannot be parsed") from None  # It would quote the mail.

    def _proc_folder_list(self, folder_data: list[Any]) -> list[Any]:
        """The library fails the whole list over one name that it cannot parse, such as `a[b`."""
        folders = []
        for line in folder_data:
            with suppress(ProtocolError, ValueError):
                folders += super()._proc_folder_list([line])
        return folders


def is_connection_lost(error: Exception) -> bool:
    """imaplib raises the same error for a broken connection and for BYE, in other words."""
    return "socket error" in str(error)


def _mended(replies: list[Any]) -> list[Any]:
    """A FETCH reply is a line, or pairs of a line and a literal and then the rest of the line."""
    # The library would file another client's change under the UID that equals its sequence number.
    asked_for = [
        it for it in replies if isinstance(it, tuple) or (it and not _WITHOUT_UID.match(it))
    ]
    return [
        (_without_brackets(it[0]), it[1]) if isinstance(it, tuple) else _without_brackets(it)
        for it in asked_for
    ]


def _without_brackets(line: bytes) -> bytes:
    """A keyword may have a `[`, from which the library would read on to the next `]`."""
    return _FLAG_LIST.sub(lambda flags: flags[0].replace(b"[", b"_"), line)
