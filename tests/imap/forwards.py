"""Forwards as mail programs write them."""

import struct
from email.message import EmailMessage

from tests.samples import RECIPIENT, message

_SECTOR, _STREAM_SECTORS = 512, 8
_FREE, _END, _FAT = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD


def enclosing(*attachments, kind=b"mixed", **fields):
    parts = [b"\r\nPlease look at these."]
    parts += [b"Content-Type: message/rfc822\r\n\r\n" + it for it in attachments]
    body = b"".join(b"--cut\r\n%b\r\n" % part for part in parts) + b"--cut--\r\n"
    headers = b"Content-Type: multipart/%b; boundary=cut\r\n" % kind
    return message(body, headers=headers, **fields)


def with_file(content, filename, author=RECIPIENT):
    forward = EmailMessage()
    forward["From"], forward["To"], forward["Subject"] = author, "spam@example.test", "Have a look"
    forward.set_content("See the file.")
    forward.add_attachment(content, "application", "octet-stream", filename=filename)
    return forward.as_bytes().replace(b"\n", b"\r\n")


def outlook_file(properties):
    """Write a compound file ([MS-CFB]). Streams are padded, so that it needs no mini stream."""

    def entry(name, kind, sibling, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        fields = name, len(name), kind, 1, _FREE, sibling, child, start, size
        return struct.pack("<64sHBBIII36xIQ", *fields)

    size = _SECTOR * _STREAM_SECTORS
    chain = [_FAT, 2, _END]  # The table itself, and then two sectors of directory.
    directory, data = entry("Root Entry", 5, _FREE, 1, _END, 0), b""
    for number, (tag, value) in enumerate(properties.items(), 1):
        sibling = number + 1 if number < len(properties) else _FREE
        directory += entry(f"__substg1.0_{tag}", 2, sibling, _FREE, len(chain), size)
        chain += [*range(len(chain) + 1, len(chain) + _STREAM_SECTORS), _END]
        data += (value.encode("utf-16-le") if isinstance(value, str) else value).ljust(size, b"\0")
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, size, _END, 0, _END, 0, 0
    )
    table = struct.pack(f"<{len(chain)}I", *chain)
    start = header.ljust(_SECTOR, b"\xff") + table.ljust(_SECTOR, b"\xff")
    return start + directory.ljust(2 * _SECTOR, b"\0") + data
