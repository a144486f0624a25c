import gzip
import mailbox
import tarfile

import pytest

from nbmilter.errors import InputError
from nbmilter.mail.files import compression
from nbmilter.mail.files.mailboxes import find_sources, read_messages, read_source

SEPARATOR = b"From a@x Mon Jan  4 10:00:00 2027\n"


def contents(*paths):
    return [message for _, message in read_messages(map(str, paths))]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_mbox_is_split_and_unquoted_across_read_blocks(tmp_path, monkeypatch, line_end):
    monkeypatch.setattr(compression, "BLOCK_BYTES", 997)
    bodies = [b"x" * n + b"\n>From quoted\n\nFrom now on, unquoted\n" for n in range(0, 9000, 77)]
    mbox = b"".join(SEPARATOR + b"To: b\n\n" + body + b"\n" for body in bodies)
    (tmp_path / "mbox").write_bytes(mbox.replace(b"\n", line_end))

    found = list(read_messages([str(tmp_path / "mbox")]))

    assert [name.rpartition(":")[2] for name, _ in found[:2]] == ["1", "2"]
    assert [message.replace(b"\r", b"").rstrip() for _, message in found] == [
        b"To: b\n\n" + body.replace(b">", b"").rstrip() for body in bodies
    ]


def test_a_maildir_gives_its_own_mail_and_not_its_junk_folder(tmp_path):
    inbox = mailbox.Maildir(tmp_path / "alice")
    inbox.add(b"Subject: good\n\n")
    inbox.add_folder("Junk").add(b"Subject: junk\n\n")
    (tmp_path / "alice/dovecot-uidlist").write_text("3 V1 N2")
    (tmp_path / "alice/tmp/unfinished").write_text("Subject: hal")

    assert contents(tmp_path) == contents(tmp_path / "alice") == [b"Subject: good\n\n"]
    assert contents(tmp_path / "alice/.Junk") == [b"Subject: junk\n\n"]


def test_a_directory_is_read_in_order_without_its_clutter(tmp_path):
    (tmp_path / "sub").mkdir()
    files = {"b": b"To: 2\n", "a": b"\xef\xbb\xbfTo: 1\n", "sub/c": b"To: 3\n", ".DS_Store": b"\0"}
    files |= {"cyrus.index": b"\0", "popstate.dat": b"#", "table_of_contents": b"\0"}
    for name, content in (files | {"empty": b""}).items():
        (tmp_path / name).write_bytes(content)

    assert contents(tmp_path) == [b"To: 1\n", b"To: 2\n", b"To: 3\n"]


def test_apple_mails_copies_of_attachments_are_passed_over(tmp_path):
    for name, content in {"Messages/1.emlx": b"6\nTo: b\n", "Attachments/a.pdf": b"%PDF-"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(content)

    assert contents(tmp_path) == [b"To: b\n"]


def test_what_is_not_mail_is_named(tmp_path):
    (tmp_path / "mbox.gz").write_bytes(gzip.compress(SEPARATOR)[:-4])

    with pytest.raises(InputError, match=r"mbox\.gz: its gzip data is cut short"):
        contents(tmp_path)
    with pytest.raises(InputError, match="missing: no such file"):
        contents(tmp_path / "missing")


def test_a_named_archive_is_refused_before_any_mail_is_read(tmp_path):
    (tmp_path / "good").write_bytes(b"To: b\n")
    with tarfile.open(tmp_path / "mail.tar", "w") as archive:
        archive.add(tmp_path / "good")

    with pytest.raises(InputError, match="this is a tar archive"):
        find_sources([str(tmp_path / "good"), str(tmp_path / "mail.tar")])


@pytest.mark.parametrize(
    "saved", [b"12   \n%b<?xml?>", b"\r\n%b", b">From a@x Mon Jan  4 10:00:00 2027\n%b"]
)
def test_what_a_program_writes_around_a_message_is_dropped(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved % b"To: b\n\nText\n")

    assert contents(tmp_path) == [b"To: b\n\nText\n"]


def test_a_pasted_patch_and_a_servers_own_entry_are_not_messages(tmp_path):
    patch = b"To: b\n\nFrom %b Mon Sep 17 00:00:00 2001\nFrom: c\n" % (b"1a" * 20)
    (tmp_path / "mbox").write_bytes(SEPARATOR + b"X-IMAP: 1 2\n\n" + SEPARATOR + patch)

    assert contents(tmp_path) == [patch]


def test_a_large_message_is_passed_by_name_and_a_large_mbox_is_shared_out(tmp_path):
    large = b"To: b\n\n" + b"line\n" * 300_000
    (tmp_path / "a").write_bytes(large)
    (tmp_path / "b").write_bytes((SEPARATOR + large) * 2)

    named, *shared_out = find_sources([str(tmp_path)])

    assert named == str(tmp_path / "a")
    assert [message.rstrip() for _, message in shared_out] == [large.rstrip()] * 2


@pytest.mark.parametrize("separator", [b"From \r\n", b"From - 1:00\n>From - Mon Jan 4 1:00\n"])
def test_thunderbirds_separators_separate(tmp_path, separator):
    (tmp_path / "Inbox").write_bytes((separator + b"To: b\n\nText\n\n") * 3)

    assert [message.rstrip() for message in contents(tmp_path)] == [b"To: b\n\nText"] * 3


def test_mail_that_is_marked_as_deleted_or_has_just_moved_is_left_out(tmp_path):
    marks = [b"X-Mozilla-Status: 0009", b"X-Status: AD", b"X-Mozilla-Status: 8001"]
    (tmp_path / "mbox").write_bytes(b"".join(SEPARATOR + mark + b"\n\n" for mark in marks))
    for name in ("1:2,ST", "2:2,S", "3:2,", "courier-scam.eml"):
        (tmp_path / name).write_text(f"To: {name}")
    sources = list(find_sources([str(tmp_path)]))
    (tmp_path / "3:2,").unlink()

    found = [message.strip() for source in sources for _, message in read_source(source)]
    assert found == [b"To: 2:2,S", b"To: courier-scam.eml", marks[2]]
