"""A DKIM key, a private OpenDKIM that verifies against it without DNS, and an OpenDMARC."""

import base64
import ipaddress
import os
import socketserver
import subprocess
import threading
from contextlib import contextmanager

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.servers.ports import is_listening, wait_for
from tests.servers.postfix import documented
from tests.servers.programs import require


class SigningKey:
    def __init__(self):
        key = rsa.generate_private_key(65537, 2048)
        self.private = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        public = key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.record = b"v=DKIM1; k=rsa; p=" + base64.b64encode(public)

    def sign(self, message, domain="example.net", **options):
        """By default, sign in the strictest form: any changed byte breaks it."""
        options = {"canonicalize": (b"simple", b"simple")} | options
        return dkim.sign(message, b"s", domain.encode(), self.private, **options) + message

    def look_up(self, name, timeout=None):
        return self.record


def start_opendkim(folder, port, key, settings=None, resolver="127.0.0.1"):
    """Without `settings`, it has those of the guide."""
    settings = settings or documented("Behind other milters", "opendkim.conf")
    (folder / "records").write_bytes(b"s._domainkey.example.net " + key.record + b"\n")
    (folder / "opendkim.conf").write_text(
        f"Mode v\nSocket inet:{port}@127.0.0.1\nTestPublicKeys {folder}/records\n"
        f"Nameservers {resolver}\n{settings.replace('example.org', 'example.test')}"
    )
    process = subprocess.Popen([require("opendkim"), "-f", "-x", folder / "opendkim.conf"])
    wait_for(lambda: is_listening(port), "OpenDKIM to start")
    return process


class _NoSuchName(socketserver.BaseRequestHandler):
    def handle(self):
        query, listener = self.request
        listener.sendto(query[:2] + b"\x81\x83" + query[4:], self.client_address)


@contextmanager
def empty_dns():
    """Yield the address of a resolver that knows no name. resolv.conf cannot name a port."""
    address = str(ipaddress.ip_address("127.64.0.0") + os.getpid())
    with socketserver.UDPServer((address, 53), _NoSuchName) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield address
        finally:
            server.shutdown()


def start_opendmarc(folder, port, resolver):
    """It has no setting for a resolver, so it gets a resolv.conf in a mount namespace."""
    program = require("opendmarc", as_root=True)
    (folder / "resolv.conf").write_text(f"nameserver {resolver}\n")
    (folder / "opendmarc.conf").write_text(
        f"Socket inet:{port}@127.0.0.1\nAuthservID mx.example.test\n"
        "SPFSelfValidate true\nSoftwareHeader true\n"
    )
    script = 'mount --bind resolv.conf /etc/resolv.conf && exec "$0" -f -c opendmarc.conf'
    process = subprocess.Popen(["unshare", "--mount", "sh", "-c", script, program], cwd=folder)
    wait_for(lambda: is_listening(port), "OpenDMARC to start")
    return process
