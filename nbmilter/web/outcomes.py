"""Saying what happened to held mail: which messages, and for whom."""

from collections.abc import Sequence

from nbmilter.languages import Language
from nbmilter.store.held import Held

# With these, a notice fits its share of the cookie.
_SUBJECT_BYTES = 70
_SUBJECTS_NAMED = 2
_RECIPIENTS_NAMED = 3


def name_messages(language: Language, messages: Sequence[Held]) -> str:
    subjects = [_quoted(language, held) for held in messages[:_SUBJECTS_NAMED]]
    if len(messages) == 1:
        return subjects[0]
    return language.gettext(
        "%(num)s messages (%(subjects)s)",
        num=language.number(len(messages)),
        subjects=", ".join(subjects + ["…"] * (len(messages) > _SUBJECTS_NAMED)),
    )


def name_some(language: Language, names: Sequence[str]) -> str:
    first, rest = ", ".join(names[:_RECIPIENTS_NAMED]), len(names) - _RECIPIENTS_NAMED
    if rest <= 0:
        return first
    return language.ngettext(
        "%(first)s and %(num)s more", "%(first)s and %(num)s more", rest, first=first
    )


def what_and_whom(language: Language, messages: Sequence[Held]) -> dict[str, str]:
    """Return the values for a sentence with `%(what)s` and `%(whom)s`."""
    recipients = sorted({to for held in messages for to in held.recipients})
    return {"what": name_messages(language, messages), "whom": name_some(language, recipients)}


def _quoted(language: Language, held: Held) -> str:
    whole = held.subject.strip() or language.gettext("(no subject)")
    start = whole.encode(errors="replace")[:_SUBJECT_BYTES].decode(errors="ignore")
    shown = whole if start == whole else f"{start}…"
    return language.gettext("“%(subject)s”", subject=shown)
