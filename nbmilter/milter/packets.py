"""The packets that we send, and the terms that we ask for. Names follow libmilter's."""

import struct

from nbmilter.errors import PeerError
from nbmilter.mail.addresses import bare_address
from nbmilter.mail.stamp import Header
from nbmilter.mail.wire import to_lf

LENGTH = struct.Struct(">I")
# Postfix sends at most 64 kB of body or header, but other senders may agree on 1 MB.
MAX_PACKET_BYTES = 2 << 20
VERSION = 6

SMFIF_ADDHDRS = 0x01
SMFIF_DELRCPT = 0x08
SMFIF_CHGHDRS = 0x10
SMFIF_SETSYMLIST = 0x100
_NEEDED_ACTIONS = SMFIF_ADDHDRS | SMFIF_DELRCPT | SMFIF_CHGHDRS

# Connect, end of headers, unknown commands and DATA tell us nothing.
_SKIPPED_EVENTS = 0x1 | 0x40 | 0x100 | 0x200
SMFIP_HDR_LEADSPC = 0x100000
NO_REPLY_FLAGS = {
    b"C": 0x1000,
    b"H": 0x2000,
    b"M": 0x4000,
    b"R": 0x8000,
    b"T": 0x10000,
    b"U": 0x20000,
    b"L": 0x80,
    b"N": 0x40000,
    b"B": 0x80000,
}
# Postfix keeps back what needs no answer. MAIL gets one, so that we know a message has begun.
_UNANSWERED_EVENTS = sum(flag for event, flag in NO_REPLY_FLAGS.items() if event != b"M")
_WANTED_PROTOCOL = _SKIPPED_EVENTS | SMFIP_HDR_LEADSPC | _UNANSWERED_EVENTS
# Asked for by name, so that an operator's own macro lists cannot hide who has logged in.
_MACROS_BY_STAGE = {2: b"{auth_authen} {client_addr}", 5: b"i"}


def packet(command: bytes, payload: bytes = b"") -> bytes:
    return LENGTH.pack(len(payload) + 1) + command + payload


CONTINUE = packet(b"c")
DISCARD = packet(b"d")


def negotiate(offer: bytes) -> tuple[int, bytes]:
    """Return the protocol flags that were agreed, and the packet that says so."""
    if len(offer) < 12:
        raise PeerError("the option packet is too short")
    version, actions, protocol = struct.unpack_from(">III", offer)
    if version < VERSION or actions & _NEEDED_ACTIONS != _NEEDED_ACTIONS:
        raise PeerError(f"it offers milter protocol {version}; set milter_protocol = {VERSION}")
    actions &= _NEEDED_ACTIONS | SMFIF_SETSYMLIST
    protocol &= _WANTED_PROTOCOL
    answer = struct.pack(">III", VERSION, actions, protocol)
    if actions & SMFIF_SETSYMLIST:
        answer += b"".join(
            LENGTH.pack(at) + names + b"\0" for at, names in _MACROS_BY_STAGE.items()
        )
    return protocol, packet(b"O", answer)


def insert_headers(headers: list[Header], space: bytes) -> bytes:
    """Each goes to the very top, so the last is sent first."""
    return b"".join(
        [packet(b"i", b"\0\0\0\0%b\0%b%b\0" % (name, space, text)) for name, text in headers[::-1]]
    )


def delete_headers(counts: dict[bytes, int]) -> bytes:
    """Deleting one renumbers those below it, so each name goes from its last to its first."""
    return b"".join(
        packet(b"m", LENGTH.pack(index) + name + b"\0\0")
        for name, count in counts.items()
        for index in range(count, 0, -1)
    )


def change_subject(value: bytes, space: bytes) -> bytes:
    """Replace the first Subject. The protocol folds a header with bare line feeds."""
    return packet(b"m", LENGTH.pack(1) + b"Subject\0%b%b\0" % (space, to_lf(value)))


def delete_recipient(wire: bytes) -> bytes:
    """Postfix sends us the path as it came, but has itself kept only the address."""
    return packet(b"-", b"<%b>\0" % bare_address(wire))


def smtp_reply(text: bytes) -> bytes:
    return packet(b"y", text.replace(b"%", b"%%") + b"\0")
