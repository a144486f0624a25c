import base64

import pytest

from nbmilter.mail.reading import parts
from nbmilter.mail.reading.parts import read_parts

BASE64 = b"Content-Transfer-Encoding: BASE64\n\n"


def multipart(*bodies, kind=b"mixed", boundary=b"b"):
    inside = b"".join(b"--%b\n%b\n" % (boundary, body) for body in bodies)
    head = b'Content-Type: multipart/%b;\n boundary="%b"\n\n' % (kind, boundary)
    return b"%bpreamble\n%b--%b--\nepilogue" % (head, inside, boundary)


def leaves(message):
    return [part.decoded() for part in read_parts(message).walk() if not part.children]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_parts_and_fields_are_offsets_into_the_message(line_end):
    page = b"Content-Type: Text/HTML; Charset=UTF-8\n\n<p>two"
    message = b"Subject: =?utf-8?q?caf=C3=A9?=\n au lait\n" + multipart(b"\none", page)
    message = message.replace(b"\n", line_end)

    root = read_parts(message)

    assert [(it.content_type, message[it.body_start : it.end]) for it in root.children] == [
        ("text/plain", b"one"),
        ("text/html", b"<p>two"),
    ]
    assert root.children[1].parameters == {"charset": "UTF-8"}
    assert root.header("subject") == "café au lait"
    subject, content_type = root.fields()
    assert (subject.start, subject.end) == (0, message.index(b"Content-Type"))
    assert message[content_type.end : root.body_start] == line_end
    assert root.defects == []


@pytest.mark.parametrize(
    ("outer", "inner"), [(b"a;b=c", b"d e"), (b"b", b"b-1"), (b"b-1", b"b"), (b"b", b"b--x")]
)
def test_a_delimiter_is_a_whole_line(outer, inner):
    message = multipart(multipart(b"\none", b"\ntwo", boundary=inner), b"\n3", boundary=outer)

    assert leaves(message) == [b"one", b"two", b"3"]


def test_a_multipart_that_is_never_closed_ends_with_the_one_around_it():
    unclosed = b"Content-Type: multipart/mixed; boundary=c\n\n--c\n\none"

    assert leaves(multipart(unclosed, b"\ntwo")) == [b"one", b"two"]


@pytest.mark.parametrize("shift", range(-6, 7))
def test_a_delimiter_is_found_across_two_slices(shift):
    text = b"-" * (parts.SLICE_BYTES + shift - 5)

    assert leaves(multipart(b"\n" + text, b"\ntwo")) == [text, b"two"]


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        (b'Content-Type: a/b; name="a;\\"b\\".zip"', 'a;"b".zip'),
        (b"Content-Type: a/b; name=my file.zip; size=3", "my file.zip"),
        (b"Content-Type: a/b; name=x\nContent-Disposition: inline;\n\tFileName = y", "y"),
        (b"Content-Type: a/b; name*1=.zip; name*0*=latin1'fr'r%E9", "ré.zip"),
        (b'Content-Type: a/b; name="=?utf-8?q?r=C3=A9.zip?="', "ré.zip"),
        (b'Content-Type: a/b; other="; name=x"', ""),
    ],
)
def test_file_names_are_read_as_mail_programs_write_them(labels, name):
    assert read_parts(labels + b"\n\n").filename == name


@pytest.mark.parametrize(
    ("labels", "encode"),
    [
        (b"Content-Type: message/rfc822\n\n", bytes),
        (b"Content-Type: message/global\n" + BASE64, base64.encodebytes),
        (b"Content-Type: application/octet-stream; name=a.EML\n" + BASE64, base64.encodebytes),
    ],
)
def test_an_attached_message_is_opened_only_when_asked(labels, encode):
    inner = b"Subject: inner\n" + multipart(b"\none", boundary=b"c")

    _, attached = read_parts(multipart(labels + encode(inner))).walk()

    assert attached.is_message
    assert attached.decoded() == inner
    assert attached.decoded(7) == b"Subject"
    assert attached.attached_message().header("Subject") == "inner"
    assert attached.attached_message().children[0].decoded() == b"one"


def test_the_parts_of_a_digest_are_messages():
    root = read_parts(multipart(b"\nSubject: a\n\none", kind=b"digest"))

    assert root.children[0].is_message


def test_the_body_is_found_after_more_header_than_is_read():
    assert leaves(b"To: a@example.org\n" * 100_000 + b"\nhello") == [b"hello"]


def test_the_limits_end_the_pass_and_are_named():
    level = b"Content-Type: multipart/mixed; boundary=%dx\n\n--%dx\n"
    deep = read_parts(b"".join(level % (n, n) for n in range(5000)))
    wide = read_parts(multipart(*[b"\nx"] * 100_000))

    assert (len(list(deep.walk())), deep.defects) == (parts.MAX_DEPTH + 1, ["broken-structure"])
    assert (len(wide.children), wide.defects) == (parts.MAX_BOUNDARY_LINES, ["too-many-parts"])
