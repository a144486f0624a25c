"""A DKIM key, and a private OpenDKIM that verifies against it without DNS."""

import base64
import subprocess

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.servers.ports import is_listening, wait_for
from tests.servers.programs import require


class SigningKey:
    def __init__(self):
        key = rsa.generate_private_key(65537, 2048)
        self._private = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        public = key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.record = b"v=DKIM1; k=rsa; p=" + base64.b64encode(public)

    def sign(self, message):
        """Sign for example.net in the strictest form: any changed byte breaks it."""
        strict = (b"simple", b"simple")
        return (
            dkim.sign(message, b"s", b"example.net", self._private, canonicalize=strict) + message
        )

    def look_up(self, name, timeout=None):
        return self.record


def start_opendkim(folder, port, key):
    (folder / "records").write_bytes(b"s._domainkey.example.net " + key.record + b"\n")
    (folder / "opendkim.conf").write_text(
        f"Mode v\nSocket inet:{port}@127.0.0.1\nTestPublicKeys {folder}/records\n"
        "AuthservID mx.example.test\nRemoveARFrom mx.example.test\nNameservers 127.0.0.1\n"
    )
    process = subprocess.Popen([require("opendkim"), "-f", "-x", folder / "opendkim.conf"])
    wait_for(lambda: is_listening(port), "OpenDKIM to start")
    return process
