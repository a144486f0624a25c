"""Other filters' verdicts."""

import pytest

from nbmilter.mail.other_filters import other_filters_verdict


@pytest.mark.parametrize(
    ("header", "verdict"),
    [
        ("X-Spam-Flag: YES", "spam"),
        ("x-spam-status:\r\n Yes, score=7.9 required=5.0", "spam"),
        ("X-Spam-Status: No, score=0.1 required=5.0 tests=BAYES_00", "ham"),
        ("X-Spam: Yes", "spam"),
        ("X-Spamd-Result: default: False [1.20 / 15.00];\r\n\tBAYES_HAM(-3.00)", "ham"),
        ("X-Spamd-Result: default: False [7.00 / 15.00]\r\nX-Spam: Yes", "spam"),
        ("X-Rspamd-Action: no action", "ham"),
        ("X-Rspamd-Action: add header", "spam"),
        ("X-Rspamd-Action: rewrite subject", "spam"),
        ("X-Bogosity: Spam, tests=bogofilter, spamicity=1.000000", "spam"),
        ("X-Bogosity: Unsure, tests=bogofilter, spamicity=0.520000", "unsure"),
        ("X-Bogosity: Ham, tests=bogofilter, spamicity=0.000000", "ham"),
        ("X-Spam-Flag: NO\r\nX-Spam-Flag: YES", "spam"),
        ("X-Spam-Report: Spam detection software has run", None),
        ("X-Spam-Status: not scanned", None),
        ("Subject: X-Spam: Yes", None),
    ],
)
def test_the_verdict_is_read_from_the_header_alone(header, verdict):
    assert other_filters_verdict(f"{header}\r\n\r\nX-Spam-Flag: YES\r\n".encode()) == verdict
