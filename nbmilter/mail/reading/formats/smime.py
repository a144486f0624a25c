"""The message inside opaque-signed S/MIME (RFC 8551, 3.5.2). The signature is not checked."""

from collections.abc import Iterator

from asn1crypto.cms import ContentInfo

from nbmilter.mail.reading.formats.confinement import Piece


def read(data: bytes) -> Iterator[Piece]:
    wrapped = ContentInfo.load(data)
    if wrapped["content_type"].native == "signed_data":
        content = wrapped["content"]["encap_content_info"]["content"].native
        if isinstance(content, bytes):
            yield Piece("message/rfc822", content)
