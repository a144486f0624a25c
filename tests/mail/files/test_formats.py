import bz2
import gzip
import io
import lzma
import mailbox
import random

import pytest
import zstandard

from nbmilter.errors import InputError
from nbmilter.mail.extract import extract_message
from nbmilter.mail.files import formats
from nbmilter.mail.identity import message_identity
from tests.samples import ham, message

PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]
MAIL = [ham(n).replace(b"\r\n", b"\n") for n in range(3)]
MBOX_ENTRIES = [b"From a Mon Jan  4 10:00:00 2027\n%b\n" % it for it in MAIL]


def read(content):
    return [found for _, found in formats.split_file("file", io.BytesIO(content))]


def meaning(messages):
    return [(message_identity(it), extract_message(it)) for it in messages]


@pytest.mark.parametrize(
    "form", ["%s", "%s\n", "Note: %s", "Subject: Hi\n%s", "Subject: Hi\n%s\n\nBye", "%s\n\nBye"]
)
def test_texts_without_a_blank_line_are_lessons_of_their_own(form):
    found = [read((form % word).encode())[0] for word in ("apples", "pears")]

    assert message_identity(found[0]) != message_identity(found[1])
    assert "apples" in extract_message(found[0]).text


@pytest.mark.parametrize(
    "mail", [ham(0), message(b"\0\x01\rbytes"), b"Received: by x\nbroken\nSubject: a\n\nText\n"]
)
def test_ordinary_mail_is_read_unchanged(mail):
    assert read(mail) == [mail]


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_mail_is_read_and_damage_is_named(pack):
    large = message(random.Random(1).randbytes(100_000).hex())

    assert read(pack(large)) == [large]
    assert meaning(read(b"".join(map(pack, MBOX_ENTRIES)))) == meaning(MAIL)
    with pytest.raises(InputError, match=r"file: its \w+ data is cut short"):
        read(pack(large)[:-20])
    with pytest.raises(InputError, match=r"file: its \w+ data is damaged"):
        read(pack(large) + b"something else entirely")


def test_a_message_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(formats, "LARGEST_MESSAGE_BYTES", 1 << 20)

    with pytest.raises(InputError, match="a message of over 1 MB"):
        read(gzip.compress(message(b"a" * 3_000_000)))


def test_lines_may_end_in_cr_alone():
    assert meaning(read(MAIL[0].replace(b"\n", b"\r"))) == meaning(MAIL[:1])
    assert meaning(read(b"".join(MBOX_ENTRIES).replace(b"\n", b"\r"))) == meaning(MAIL)


def test_mmdf_is_read_with_or_without_from_lines(tmp_path):
    box = mailbox.MMDF(tmp_path / "box")
    for mail in MAIL:
        box.add(mail)
    box.close()

    assert meaning(read((tmp_path / "box").read_bytes())) == meaning(MAIL)
    assert meaning(read(b"".join(b"\1\1\1\1\n%b\1\1\1\1\n" % it for it in MAIL))) == meaning(MAIL)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "an image"),
        *[(MAIL[0].decode().encode(it), "UTF-16") for it in ("utf-16", "utf-16-be", "utf-16-le")],
        (b"Dovecot-LZ4\x0d\x2a\x9b\xc5\0\1\0\0" + MAIL[0], "Dovecot's lz4"),
        (b"CRYPTED\x03\x07\x02\0\0\0\2", "encrypted by Dovecot"),
        (b"2 M1e C6b3a1f00\n\x01\x02N          0000000000000100\n" + MAIL[0], "sdbox"),
        (gzip.compress(b"%PDF-1.4"), "a PDF"),
        (random.Random(1).randbytes(300), "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_with_its_cause(content, cause):
    with pytest.raises(InputError, match=f"file: this is .*{cause}"):
        read(content)
