"""What must hold for any bytes, for each parser that this project wrote."""

import re
from contextlib import suppress

from nbmilter.bayes.model import make_model
from nbmilter.errors import PeerError
from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.authentication import trusted_results
from nbmilter.mail.enclosed.forwards import attached_messages
from nbmilter.mail.extract import extract_message, pack, text_for_display, unpack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.reading.parts import read_parts
from nbmilter.mail.stamp import stamp_message
from nbmilter.mail.wire import to_crlf
from nbmilter.milter.conversation import Conversation
from nbmilter.smtp.arguments import declared_size, parse_attributes, parse_path
from nbmilter.smtp.data import DataReader, transmission
from nbmilter.smtp.replies import take_reply
from nbmilter.text import printable
from tests.smtp.test_data import read_by_the_line

_MODEL = make_model("adaptive", ["en"], ["mx"])
_FORGED = re.compile(rb"(?im)^x-spam(-[!-9;-~]*)?[ \t]*:")


def smtp_arguments(data):
    if path := parse_path(b"TO", data):
        assert path.wire in data
        assert printable(path.address) == path.address
        assert not set(b"\r\n\0") & set(data)
        assert declared_size(parse_path(b"TO", b"TO:%b size=17" % path.wire)) == 17
    assert not set(b"\r\n\0 ") & set(b"".join((parse_attributes(data) or {}).values()))
    with suppress(PeerError):
        reply = take_reply(bytearray(data))
        assert reply is None or (data.startswith(reply.text) and str(reply).isprintable())


def smtp_data(data):
    wire, step = data + b"\r\n.\r\n", len(data) % 7 + 1
    reader, position, rest = DataReader(1 << 20), 0, None
    while rest is None:
        rest = reader.feed(wire[position : position + step])
        position += step
    message = reader.message()
    assert (message, rest + wire[position:]) == read_by_the_line(wire)
    assert read_by_the_line(b"".join(transmission([message]))) == (message, b"")


def milter_packets(data):
    def arrivals(chunks):
        conversation, found = Conversation(1000), []
        with suppress(PeerError):
            for chunk in chunks:
                while arrival := conversation.feed(chunk)[1]:
                    found.append(arrival)
                    chunk = b""
        return found

    assert arrivals([data]) == arrivals([data[at : at + 3] for at in range(0, len(data), 3)])


def stamping(data):
    message = to_crlf(data).removesuffix(b"\r\n") + b"\r\n"
    stamped = b"".join(stamp_message(message, [(b"X-Spam-Id", b"ours")]))
    head = (b"\r\n" + stamped + b"\r\n").partition(b"\r\n\r\n")[0]
    assert len(_FORGED.findall(head)) == 1
    assert re.search(rb"\nX-Spam-Id: ours(\r\n[^ \t]|\Z)", head)
    assert stamped.endswith((b"\r\n" + message).partition(b"\r\n\r\n")[2])
    assert to_crlf(stamped) == stamped
    if b"x-spam" not in message.lower():
        assert stamped.replace(b"\r\n", b"").replace(b"X-Spam-Id: ours", b"") == message.replace(
            b"\r\n", b""
        )


def extraction(data):
    extract = extract_message(data)
    assert unpack(pack(extract)) == extract
    assert len(pack(extract)) < 200_000
    assert (_MODEL.tokens(extract) == _MODEL.tokens(unpack(pack(extract)))).all()
    assert message_identity(data) == message_identity(data.replace(b"\0", b"\x80"))
    unix = data.replace(b"\r", b"")
    assert extract_message(unix) == extract_message(to_crlf(unix))
    header_addresses(extract.sender)
    trusted_results(extract.authentication, ["mx"])


def parts(data):
    root = read_parts(b"Content-Type: multipart/mixed; boundary=b\n\n--b\n" + data)
    for part in root.walk():
        edges = [it for child in part.children for it in (child.start, child.end)]
        offsets = [part.start, part.header_end, part.body_start, *edges, part.end]
        assert offsets == sorted(offsets)
        assert len(part.decoded(5)) <= 5
        assert part.start + sum(it.end - it.start for it in part.fields()) <= part.header_end


def pages(data):
    for opening in b"", b"<p class=a>a<style>", b'<p style="', b'<a href="':
        extraction(b"Content-Type: text/html\n\n" + opening + data)
    shown = text_for_display(b"Content-Type: text/html\n\n" + data).text
    assert all(printable(line) == line for line in re.split("[\n\t]", shown))


def texts(data):
    for kind in b"calendar", b"plain; format=flowed; delsp=yes", b"plain; charset=iso-2022-jp":
        extraction(b"Content-Type: text/%b\n\n%b" % (kind, data))


def forwards(data):
    wrapped = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n" + data
    assert sum(map(len, attached_messages(wrapped))) <= len(data)


PROPERTIES = (
    smtp_arguments,
    smtp_data,
    milter_packets,
    stamping,
    extraction,
    parts,
    pages,
    texts,
    forwards,
)

# Pieces that random bytes would take long to stumble on.
FRAGMENTS = [
    *(
        b"\r\n",
        b"\n",
        b"\r",
        b".",
        b" ",
        b"\t",
        b":",
        b"<",
        b">",
        b'"',
        b"\\",
        b"\0",
        b"\xff",
        b"=",
    ),
    *(
        b"TO:",
        b" SIZE=1",
        b"250",
        b"-",
        b"From ",
        b"X-Spam",
        b"Subject: ",
        b"From: a@x",
        b"(",
        b")",
    ),
    *(b"\0\0\0\x01E", b"\0\0\0\x01A", b"\0\0\0\x05La\0b\0", b"\0\0\0\x04R<>\0", b"\0\0\0\x02Bx"),
    *(b"Content-Type: multipart/mixed; boundary=b\n", b"Content-Type: text/html; charset=utf-16\n"),
    *(b"Content-Type: message/rfc822\n", b"Content-Transfer-Encoding: base64\n", b"\n--b\n"),
    *(b"=?utf-8?b?", b"?=", b"<p hidden>", b"&#xD800;", b"http://", b"%ff"),
    *(b"=?utf-7?q?", b"+2AA-", b"<b style=", b"display:none", b"font-size:0", b"color:#fff", b";"),
    *(b"{", b"}", b".a", b"@media ", b"color:rgb(", b"1e999", b"background:", b"<td>", b"<pre>"),
    *(b"begin 644 a.html\n", b"#86)C\n", b"\nSUMMARY:", b"\x1b$B", b"-j", b"www.", b".com"),
    b"Authentication-Results: mx; dkim=pass header.d=",
]
