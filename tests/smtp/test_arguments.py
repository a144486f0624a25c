import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.errors import PeerError
from nbmilter.smtp.arguments import attribute_commands, from_xtext, parse_path, to_xtext
from nbmilter.smtp.replies import Reply, take_reply


@pytest.mark.parametrize(
    ("argument", "address", "parameters"),
    [
        (b"TO:<>", "", ()),
        (b"to: <a@x> A=1  B", "a@x", (b"A=1", b"B")),
        (b'TO:<"a> \\"b"@x> A', '"a> \\"b"@x', (b"A",)),
        (b"TO:<@one,@two:a@x>", "a@x", ()),
        (b"TO:a@x A", "a@x", (b"A",)),
        (b"TO:<\xff@x>", "\ufffd@x", ()),
    ],
)
def test_a_path_is_split_from_its_parameters(argument, address, parameters):
    path = parse_path(b"TO", argument)

    assert (path.address, path.parameters) == (address, parameters)
    assert path.wire in argument


@pytest.mark.parametrize("argument", [b"", b"TO:", b"TO:<a", b"FROM:<a>", b"TO:<a\r>", b"TO:<\0>"])
def test_a_malformed_path_is_refused(argument):
    assert parse_path(b"TO", argument) is None


@given(st.binary())
def test_xtext_is_one_word_and_reads_back(value):
    encoded = to_xtext(value)

    assert from_xtext(encoded) == value
    assert all(33 <= byte <= 126 and byte != ord("=") for byte in encoded)


def test_long_attributes_are_spread_over_commands_in_order():
    attributes = [(b"NAME", b"n" * 255), (b"REVERSE_NAME", b"r" * 255), (b"ADDR", b"192.0.2.1")]

    assert list(attribute_commands(b"XCLIENT", attributes)) == [
        b"XCLIENT NAME=" + b"n" * 255,
        b"XCLIENT REVERSE_NAME=" + b"r" * 255 + b" ADDR=192.0.2.1",
    ]


def test_replies_are_taken_only_when_whole():
    buffer, replies = bytearray(), []
    for byte in b"250-mx\r\n250-size 10\r\n250 DSN\r\n354\r\n":
        buffer.append(byte)
        replies += filter(None, [take_reply(buffer)])

    assert replies == [Reply(250, b"250-mx\r\n250-size 10\r\n250 DSN"), Reply(354, b"354")]
    assert replies[0].extensions() == {b"SIZE": [b"10"], b"DSN": []}


@pytest.mark.parametrize("noise", [b"* OK IMAP ready\r\n", b"250-" + b"x" * 70_000])
def test_what_is_not_a_reply_is_an_error(noise):
    with pytest.raises(PeerError):
        take_reply(bytearray(noise))
