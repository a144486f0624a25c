"""The verdict that another spam filter has written into a message's header."""

import re

from nbmilter.mail.wire import header_length, named_fields
from nbmilter.records import Verdict

_NAMES = rb"X-Spam(?:-Flag|-Status|-Action|d-Result)?|X-Rspamd-Action|X-Bogosity"
_FIRST_WORD = re.compile(rb'[\s"]*+(?:default:\s*+)?([a-z]*)', re.IGNORECASE)
# Rspamd's actions are "no action", "greylist", "add header", "rewrite subject" and "reject".
_WORDS = {
    Verdict.SPAM: {b"yes", b"true", b"spam", b"add", b"rewrite", b"reject"},
    Verdict.UNSURE: {b"unsure"},
    Verdict.HAM: {b"no", b"false", b"ham", b"greylist"},
}


def other_filters_verdict(message: bytes) -> Verdict | None:
    """Read SpamAssassin's, Rspamd's or bogofilter's verdict. The worst of several counts.

    A spammer may have added a "No", and Rspamd says "False" of mail that it only tags.
    """
    fields = named_fields(message, header_length(message), _NAMES)
    said = {word[1].lower() for it in fields if (word := _FIRST_WORD.match(it[2]))}
    return next((verdict for verdict, words in _WORDS.items() if said & words), None)
