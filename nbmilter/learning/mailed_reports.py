"""Teaching what a logged-in user has forwarded to a report address, as their own correction."""

from enum import Enum

from nbmilter.config.settings import Settings
from nbmilter.learning.mailbox.originals import Original, originals_of
from nbmilter.learning.personal import teach_as_reports
from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.mail.addresses import header_addresses, mailbox_of, split_address
from nbmilter.mail.wire import raw_values
from nbmilter.people.aliases import person_of
from nbmilter.people.names import is_listed, names_of
from nbmilter.store.mailed_reports import MailedReport
from nbmilter.store.sql.database import Database


class ReportProblem(Enum):
    """Why a report was not used, in the words that its sender is told."""

    NO_ORIGINAL = (
        "The message that you meant could not be found. "
        "Please forward it again, this time as an attachment."
    )
    UNREADABLE = "It could not be read. Please tell your postmaster."
    DIGEST = "It was a list of held mail. To get a message from that list, release it."
    IGNORED = "The spam filter is set not to learn from your account."
    CAPPED = (
        "You have reported as much as one person may in a day, so some or all of it was left out. "
        "Please send it again tomorrow."
    )
    UNDONE = "You reported this message before, and that report has since been taken back."


def teach_report(
    settings: Settings, database: Database, trainer: Trainer, report: MailedReport
) -> ReportProblem | None:
    """Teaching a report twice changes nothing, so one that was interrupted can be taught again."""
    person = person_of(settings.digest, report.login)
    if is_listed(person, settings.imap.ignore_users):
        return ReportProblem.IGNORED
    searches = (originals_of(report.message, database, it) for it in addresses_of(settings, report))
    originals: list[Original] = next(filter(None, searches), [])
    if not originals:
        return ReportProblem.NO_ORIGINAL
    outcomes = teach_as_reports(trainer, settings.imap, person, originals, report.label)
    if not any(outcomes):
        return ReportProblem.DIGEST
    if Outcome.CAPPED in outcomes:
        return ReportProblem.CAPPED
    return ReportProblem.UNDONE if set(outcomes) == {Outcome.UNDONE} else None


def addresses_of(settings: Settings, report: MailedReport) -> list[str]:
    """List the reporter's own addresses, the likeliest first.

    A user can write any sender, so one counts only if it leads to their login. Otherwise they
    could report mail from another person's history.
    """
    person = person_of(settings.digest, report.login)
    authors = header_addresses(",".join(raw_values(report.message, "From"))[:1000])[:1]
    theirs = [
        mailbox_of(address)
        for address in (report.sender, *authors)
        if "@" in address
        and person in names_of(person_of(settings.digest, address), settings.own_domains)
    ]
    domain = split_address(settings.reports.spam_address or settings.reports.ham_address or "")[1]
    return list(dict.fromkeys([*theirs, person if "@" in person else f"{person}@{domain}"]))
