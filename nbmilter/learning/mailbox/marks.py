"""What filters, ours and others, have written into a delivered message's header."""

import re

from msgspec import Struct

from nbmilter.bayes.calibration import SPAM_LINE
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.mail.wire import header_length, raw_values
from nbmilter.records import Verdict
from nbmilter.store.imap_state import JudgedAs

# SpamAssassin, Amavis, Rspamd, bogofilter, DSPAM, CRM114 and Exchange.
_SPAM_FLAG = re.compile(
    rb"\n(?:X-Spam(?:-Flag|-Status)?:\s*(?:yes|true)\b"
    rb"|X-(?:Rspamd|Spam)-Action:\s*(?:add.header|rewrite.subject)"
    rb"|X-Bogosity:\s*(?:spam|yes)\b|X-(?:DSPAM-Result|CRM114-Status):\s*spam\b"
    rb"|X-MS-Exchange-Organization-SCL:\s*[5-9])",
    re.IGNORECASE,
)
_OUR_FIGURES = re.compile(
    rb"\nX-(?:Spam-Status: (?:Yes|No),|Nbmilter-Observed:) score=(-?\d+\.\d) "
    rb"required=(-?\d+\.\d)\s+verdict=\w+(?:\s+probability=\S+)?(\s+reason=)?"
)
_JUDGED_AS = {
    Verdict.HAM: JudgedAs.HAM,
    Verdict.UNSURE: JudgedAs.UNSURE,
    Verdict.SPAM: JudgedAs.SPAM,
}


class FilterMarks(Struct, frozen=True, gc=False):
    """The verdicts that a message arrived with."""

    verdict: Verdict | None = None  # Ours. None if the message never went through nbmilter.
    observed: bool = False  # We only watched, so our verdict did not decide where it was filed.
    spam_flag: bool = False  # A header that Sieve rules file into Junk, whoever wrote it.
    overruled: bool = False  # Our verdict came from a signal or a low threshold, not the model.

    @property
    def judged_as(self) -> JudgedAs:
        if self.overruled or (self.spam_flag and not self.flagged):
            return JudgedAs.OVERRULED
        return _JUDGED_AS.get(self.verdict or Verdict.UNTRAINED, JudgedAs.UNJUDGED)

    @property
    def flagged(self) -> bool:
        return self.verdict is Verdict.SPAM

    @property
    def passed(self) -> bool:
        return self.verdict is not None and not self.flagged and not self.spam_flag


def read_marks(message: bytes) -> FilterMarks:
    head = message[: header_length(message)]
    observed = bool(raw_values(head, "X-Nbmilter-Observed"))
    verdict, lines = stamped_verdict(head), b"\n" + head
    overruled = False
    if figures := _OUR_FIGURES.search(lines):
        is_below_line = max(float(figures[1]), float(figures[2])) < SPAM_LINE
        overruled = bool(figures[3]) or (verdict is Verdict.SPAM and is_below_line)
    return FilterMarks(verdict, observed, bool(_SPAM_FLAG.search(lines)), overruled)
