import struct

import pytest

from nbmilter.errors import PeerError
from nbmilter.milter import packets
from nbmilter.milter.conversation import Conversation
from tests.samples import message
from tests.servers.milter_client import ALL_ACTIONS, ALL_FLAGS, message_events, packet, script

RAW = message(
    b".\r\nbody\r\n", headers=b"X-Spam-Flag: a\r\nX-Odd: \t b\r\n\tc\r\nx-spam-flag: d\r\n"
)


def offer(flags=ALL_FLAGS, version=6):
    return packet(b"O", struct.pack(">III", version, ALL_ACTIONS, flags))


def wire(raw, offered=ALL_FLAGS, **envelope):
    flags, _ = packets.negotiate(offer(offered)[5:])
    return offer(offered) + b"".join(script(message_events(raw, flags, **envelope), flags))


@pytest.mark.parametrize("offered", [ALL_FLAGS, 0])
@pytest.mark.parametrize("step", [1, 7, 100_000])
def test_a_message_is_rebuilt_exactly_however_it_arrives(offered, step):
    conversation, sent = Conversation(10_000), wire(RAW, offered, recipients=["a@x", "b@x"])
    fed = [conversation.feed(sent[at : at + step]) for at in range(0, len(sent), step)]

    (arrival,) = [arrival for _, arrival in fed if arrival]
    assert arrival.buffer.content() == RAW
    assert arrival.spam_headers == {b"x-spam-flag": 2}
    assert [path.wire for path in arrival.envelope.recipients] == [b"<a@x>", b"<b@x>"]
    assert (arrival.envelope.queue_id, arrival.is_whole) == ("4XYZ123", True)
    continues = b"".join(answers for answers, _ in fed).count(packets.CONTINUE)
    assert continues == (1 if offered else 12)  # MAIL, 2 RCPT, DATA, 6 headers, their end, body.


def test_a_stray_carriage_return_does_not_end_the_headers():
    flags, _ = packets.negotiate(offer()[5:])
    fields = packet(b"L", b"X-Odd\0 a\rb\0") + packet(b"L", b"Subject\0 c\r\n d\0")

    _, arrival = Conversation(10_000).feed(offer(flags) + fields + packet(b"E"))

    assert arrival.buffer.content() == b"X-Odd: a b\r\nSubject: c\r\n d\r\n\r\n"


def test_a_login_does_not_carry_over_to_the_next_message():
    conversation = Conversation(10_000)

    assert conversation.feed(wire(RAW, login="alice"))[1].envelope.login == "alice"
    assert conversation.feed(wire(RAW))[1].envelope.login == ""


def test_the_helo_name_holds_until_the_next_client():
    conversation, end = Conversation(10_000), packet(b"E")
    conversation.feed(offer() + packet(b"H", b"client.example.net\0"))

    assert conversation.feed(packet(b"A") + end)[1].envelope.helo == "client.example.net"
    assert conversation.feed(packet(b"K") + end)[1].envelope.helo == ""


def test_a_message_that_we_have_only_part_of_is_marked():
    raw = message(b"x" * 300_000)

    assert not Conversation(100_000).feed(wire(raw))[1].is_whole


@pytest.mark.parametrize(
    "noise", [b"EHLO client\r\n", b"\0\0\0\0X", packet(b"?"), packet(b"O"), offer(version=2)]
)
def test_what_is_not_protocol_6_is_an_error(noise):
    with pytest.raises(PeerError):
        Conversation(10_000).feed(noise)
