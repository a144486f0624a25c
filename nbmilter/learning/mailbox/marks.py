"""What filters, ours and others, have written into a delivered message's header."""

import re

from msgspec import Struct

from nbmilter.mail.stamp import stamped_verdict
from nbmilter.mail.wire import header_length, raw_values
from nbmilter.records import Verdict

# SpamAssassin, Amavis, Rspamd, bogofilter, DSPAM, CRM114 and Exchange.
_SPAM_FLAG = re.compile(
    rb"\n(?:X-Spam(?:-Flag|-Status)?:\s*(?:yes|true)\b"
    rb"|X-(?:Rspamd|Spam)-Action:\s*(?:add.header|rewrite.subject)"
    rb"|X-Bogosity:\s*(?:spam|yes)\b|X-(?:DSPAM-Result|CRM114-Status):\s*spam\b"
    rb"|X-MS-Exchange-Organization-SCL:\s*[5-9])",
    re.IGNORECASE,
)


class FilterMarks(Struct, frozen=True, gc=False):
    """The verdicts that a message arrived with."""

    verdict: Verdict | None = None  # Ours. None if the message never went through nbmilter.
    observed: bool = False  # We only watched, so our verdict did not decide where it was filed.
    spam_flag: bool = False  # A header that Sieve rules file into Junk, whoever wrote it.

    @property
    def flagged(self) -> bool:
        return self.verdict is Verdict.SPAM

    @property
    def passed(self) -> bool:
        return self.verdict is not None and not self.flagged and not self.spam_flag


def read_marks(message: bytes) -> FilterMarks:
    head = message[: header_length(message)]
    observed = bool(raw_values(head, "X-Nbmilter-Observed"))
    return FilterMarks(stamped_verdict(head), observed, bool(_SPAM_FLAG.search(b"\n" + head)))
