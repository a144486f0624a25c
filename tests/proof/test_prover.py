"""DKIM and SPF against a real DNS server."""

import base64
import hashlib

import dkim
import nacl.signing
import pytest
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.config.loading import settings_from
from nbmilter.errors import SettingsError
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.domains import are_aligned
from nbmilter.proof import signatures
from nbmilter.proof.prover import Proof, Prover
from nbmilter.records import Envelope
from tests.samples import bulk, message
from tests.servers.dns import Dnsmasq, silent_resolver
from tests.servers.opendkim import SigningKey

KEY, EDWARDS_KEY = SigningKey(), nacl.signing.SigningKey(b"k" * 32)
MAIL = message(b"Our  offer. \r\n\r\n", author="pat@example.net")
RELAXED = (b"relaxed", b"relaxed")
RECORDS = {
    **{
        f"s._domainkey.{domain}": KEY.record.decode()
        for domain in ("example.net", "mail.example.net", "other.example")
    },
    "e._domainkey.example.net": "k=ed25519; p="
    + base64.b64encode(bytes(EDWARDS_KEY.verify_key)).decode(),
    "s._domainkey.revoked.example.net": "v=DKIM1; p=",
    "example.net": "v=spf1 include:hosts.example.net mx -all",
    "hosts.example.net": "v=spf1 ip4:192.0.2.0/28 ip6:2001:db8::/64 -all",
    "other.example": "v=spf1 ip4:192.0.2.1 -all",
    "open.example.net": "v=spf1 +all",
    "loop.example.net": "v=spf1 include:loop.example.net ip4:192.0.2.1",
    "many.example.net": "v=spf1" + " include:other.example" * 11 + " ip4:192.0.2.2",
    "void.example.net": "v=spf1 a:a.example a:b.example a:c.example ip4:192.0.2.1",
    "broken.example.net": "v=spf1 ip4:what %{",
}
HOSTS = ("mx-host=example.net,mx.example.net", "host-record=mx.example.net,198.51.100.7")


@pytest.fixture(scope="module")
def dns(tmp_path_factory):
    with Dnsmasq(tmp_path_factory.mktemp("dns"), RECORDS, HOSTS) as server:
        yield server


def arrival(sender="x@unrelated.example", client="", helo=""):
    return Envelope(envelope_path(f"<{sender}>".encode()), client=client, helo=helo)


def prover(resolver, local_domains=None, **dns):
    document = {"dns": {"resolver": resolver, **dns}, "local_domains": local_domains}
    return Prover(settings_from(document))


def signed_by_edwards_key():
    secret = base64.b64encode(bytes(EDWARDS_KEY))
    algorithm = b"ed25519-sha256"
    return dkim.sign(MAIL, b"e", b"example.net", secret, signature_algorithm=algorithm) + MAIL


def signed_without_from():
    signer = dkim.DKIM(MAIL)
    tags = [(b"v", b"1"), (b"a", b"rsa-sha256"), (b"d", b"example.net"), (b"s", b"s")]
    body = base64.b64encode(hashlib.sha256(Simple.canonicalize_body(signer.body)).digest())
    tags += [(b"h", b"subject"), (b"bh", body), (b"b", b"0" * 60)]
    signer.hasher = hashlib.sha256
    policy = dkim.CanonicalizationPolicy(Simple, Simple)
    key = dkim.parse_pem_private_key(KEY.private)
    value = signer.gen_header(tags, [b"subject"], policy, b"DKIM-Signature", key)
    raw = b"DKIM-Signature: " + value + MAIL
    assert dkim.verify(raw, dnsfunc=KEY.look_up)
    return raw


GENUINE = {
    "simple": lambda: KEY.sign(MAIL),
    "relaxed": lambda: KEY.sign(MAIL, canonicalize=RELAXED).replace(b"  offer", b"\toffer"),
    "ed25519": signed_by_edwards_key,
    "subdomain": lambda: KEY.sign(MAIL, "mail.example.net"),
    "under others": lambda: KEY.sign(KEY.sign(KEY.sign(MAIL), "other.example"), "x.example.net"),
    "l= of the whole": lambda: KEY.sign(MAIL, length=True),
    "from a file": lambda: KEY.sign(MAIL).replace(b"\r\n", b"\n"),
    "large": lambda: KEY.sign(MAIL + bulk(2), canonicalize=RELAXED),
}
FORGED = {
    "unsigned": lambda: MAIL,
    "changed text": lambda: KEY.sign(MAIL).replace(b"offer", b"pills"),
    "changed author": lambda: KEY.sign(MAIL).replace(b"pat@", b"boss@"),
    "another's key": lambda: SigningKey().sign(MAIL),
    "another domain": lambda: KEY.sign(MAIL, "other.example"),
    "revoked": lambda: KEY.sign(MAIL, "revoked.example.net"),
    "text after l=": lambda: KEY.sign(MAIL, length=True) + b"Buy pills.\r\n",
    "second From": lambda: b"From: boss@example.net\r\n" + KEY.sign(MAIL),
    "second Subject": lambda: b"Subject: Buy pills\r\n" + KEY.sign(MAIL),
    "From unsigned": signed_without_from,
    "SHA-1": lambda: KEY.sign(MAIL, signature_algorithm=b"rsa-sha1"),
    "nonsense": lambda: b" x\r\nDKIM-Signature: ;;=\xff\r\n" + MAIL,
    "spaces": lambda: KEY.sign(MAIL, canonicalize=RELAXED) + b" " * 2_000_000 + b"x\r\n",
}


@pytest.mark.parametrize("name", [*GENUINE, *FORGED])
def test_only_a_sound_aligned_signature_over_everything_is_proof(dns, name):
    proof = prover(dns.address).prove("example.net", (GENUINE | FORGED)[name](), arrival())

    assert proof is (Proof.PROVEN if name in GENUINE else Proof.UNPROVEN)


def test_a_short_key_is_no_proof(dns, monkeypatch):
    monkeypatch.setattr(signatures, "_FEWEST_KEY_BITS", 2049)

    assert prover(dns.address).prove("example.net", KEY.sign(MAIL), arrival()) is Proof.UNPROVEN


@pytest.mark.parametrize(
    ("envelope", "is_proven"),
    [
        (arrival("pat@example.net", "192.0.2.1"), True),
        (arrival("b@hosts.example.net", "IPv6:2001:db8::1"), True),
        (arrival("pat@example.net", "198.51.100.7"), True),
        (arrival("", "192.0.2.1", "hosts.example.net"), True),
        (arrival("", "192.0.2.1", "other.example"), False),
        (arrival("pat@example.net", "203.0.113.1"), False),
        (arrival("pat@example.net", "192.0.2.9"), False),
        (arrival("pat@example.net", ""), False),
        (arrival("pat@example.net", "[UNAVAILABLE]"), False),
        (arrival("pat@other.example", "192.0.2.1"), False),
        (arrival('"a@other.example"@example.net', "192.0.2.1"), False),
        (arrival("a@open.example.net", "192.0.2.1"), False),
        (arrival("a@loop.example.net", "192.0.2.1"), False),
        (arrival("a@many.example.net", "192.0.2.2"), False),
        (arrival("a@void.example.net", "192.0.2.1"), False),
        (arrival("a@broken.example.net", "192.0.2.1"), False),
    ],
)
def test_only_an_aligned_spf_pass_within_the_limits_is_proof(dns, envelope, is_proven):
    proof = prover(dns.address, own_relays=["192.0.2.9"]).prove("example.net", MAIL, envelope)

    assert proof is (Proof.PROVEN if is_proven else Proof.UNPROVEN)


def test_our_own_domain_needs_a_signature(dns):
    ours, envelope = prover(dns.address, ["example.net"]), arrival("a@example.net", "192.0.2.1")

    assert ours.prove("example.net", MAIL, envelope) is Proof.UNPROVEN
    assert ours.prove("example.net", KEY.sign(MAIL), envelope) is Proof.PROVEN


def test_without_local_domains_a_recipients_domain_is_our_own(dns):
    envelope = Envelope(
        envelope_path(b"<a@example.net>"), [envelope_path(b"<b@example.net>")], "198.51.100.7"
    )

    assert prover(dns.address).prove("example.net", MAIL, envelope) is Proof.UNPROVEN


def test_many_signatures_cost_few_questions_and_answers_are_cached(dns):
    raw, verifier, before = MAIL, prover(dns.address), len(dns.questions())
    for number in range(8):
        raw = KEY.sign(raw, f"n{number}.example.net")

    assert {verifier.prove("example.net", raw, arrival()) for _ in range(3)} == {Proof.UNPROVEN}
    assert len(dns.questions()) - before == signatures.MOST_SIGNATURES_VERIFIED


def test_silence_leaves_open_only_what_dns_could_have_proven():
    with silent_resolver() as (address, _):
        verifier = prover(address, timeout_seconds=0.1)
        foreign = KEY.sign(MAIL, "other.example"), arrival("a@other.example", "192.0.2.1")

        assert verifier.prove("example.net", KEY.sign(MAIL), arrival()) is Proof.UNKNOWN
        assert verifier.prove("example.net", *foreign) is Proof.UNPROVEN


@given(st.lists(st.sampled_from([b"a", b" ", b"\t", b"\r\n"]), max_size=30).map(b"".join))
def test_the_body_hash_is_the_librarys_however_it_is_sliced(body):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signatures, "SLICE_BYTES", 3)
        for form in (Simple, Relaxed):
            expected = hashlib.sha256(form.canonicalize_body(body + b"\r\n")).digest()
            assert signatures.body_hash(b"\r\n" + body + b"\r\n", 2, form is Relaxed) == expected


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("news.shop.co.uk", "bounce.shop.co.uk", True),
        ("bücher.example", "XN--bcher-kva.example.", True),
        ("shop.co.uk", "co.uk", False),
        ("shop.co.uk", "evil.co.uk", False),
        ("github.io", "evil.github.io", False),
        ("", "", False),
    ],
)
def test_alignment_follows_the_public_suffix_list(one, other, expected):
    assert are_aligned(one, other) is expected


def test_a_resolver_cannot_be_given_by_name():
    with pytest.raises(SettingsError, match="expected an IP address"):
        prover("dns.example.test:53")
