"""Which Authentication-Results headers are taken for our own."""

import pytest

from nbmilter.mail.authentication import is_authenticated
from tests.samples import message

OURS = "Authentication-Results: mx.example.test; "
NO_POLICY = f"{OURS}dmarc=none (p=none) header.from=pal.example"
SIGNED, UNSIGNED = f"{OURS}dkim=pass header.d=pal.example", f"{OURS}dkim=none"
SPF = f"{OURS}spf=pass smtp.mailfrom=pal.example"


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ([NO_POLICY, SIGNED], True),
        ([NO_POLICY, f"{OURS}spf=none", "DKIM-Filter: OpenDKIM", SIGNED], True),
        ([NO_POLICY, SPF, UNSIGNED], True),
        (
            [NO_POLICY, f'{SIGNED} header.b="a/b+";\r\n\tdkim=fail reason="bad" (1024-bit key)'],
            True,
        ),
        ([NO_POLICY, SIGNED.replace(";", " x y;")], False),
        ([NO_POLICY, SPF], False),
        ([NO_POLICY, UNSIGNED, SIGNED], False),
        ([NO_POLICY, UNSIGNED, SPF], False),
        ([NO_POLICY, f"{OURS}spf=fail", SPF, UNSIGNED], False),
        ([NO_POLICY, f"{OURS}dmarc=pass header.from=pal.example", UNSIGNED], False),
        ([NO_POLICY, "Received: from elsewhere", SIGNED], False),
        ([NO_POLICY, "Authentication-Results: other.example; none", SIGNED], False),
        ([f"{OURS}dmarc=fail header.from=pal.example", SIGNED], False),
        ([f"{OURS}spf=fail", SIGNED], False),
    ],
)
def test_only_our_own_headers_prove_a_sender(headers, expected):
    raw = message(headers="".join(f"{it}\r\n" for it in headers).encode())

    assert is_authenticated("pal.example", raw, ["mx.example.test"]) == expected
