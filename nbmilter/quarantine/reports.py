"""Working off the reports that came by mail. Whoever sent one that is of no use is told so."""

import logging
import time
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from textwrap import fill

from nbmilter.config.settings import Settings
from nbmilter.config.web import PLAIN_ADDRESS
from nbmilter.errors import NbmilterError
from nbmilter.learning.mailed_reports import ReportProblem, addresses_of, teach_report
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.extract import extract_message
from nbmilter.mail.wire import raw_values
from nbmilter.metrics import REPORTS
from nbmilter.quarantine.courier import Courier
from nbmilter.store.mailed_reports import MailedReport, MailedReportStore
from nbmilter.store.outbox import OutboxEntry, OutboxStore, StampedCopy
from nbmilter.store.sql.database import Database
from nbmilter.text import caption

log = logging.getLogger(__name__)

_SUBJECT = "Your report to the spam filter could not be used"


class ReportReader:
    """Teaches the stored reports, on one host at a time. Notices leave through the outbox."""

    def __init__(self, settings: Settings, database: Database, courier: Courier) -> None:
        self._settings = settings
        self._database = database
        self._courier = courier
        self._store = MailedReportStore(database)
        self._trainer = Trainer(settings, database)

    def read_all(self) -> None:
        if not self._store.ids():
            return
        with self._database.exclusive("reports") as alone:
            for id in self._store.ids() if alone else ():
                if report := self._store.get(id):
                    self._read(report)

    def _read(self, report: MailedReport) -> None:
        try:
            problem = teach_report(self._settings, self._database, self._trainer, report)
        except (NbmilterError, MemoryError):
            raise  # The fault is not the report's, so it waits.
        except Exception:
            log.exception("%s: the report cannot be read", report.id)
            problem = ReportProblem.UNREADABLE
        to = self._whom_to_tell(report) if problem else None
        with self._database.transaction():
            self._store.remove(report.id)
            if problem and to:
                self._queue_notice(report, problem, to)
        if to:
            self._courier.send(report.id)
        result = problem.name.lower() if problem else "taught"
        REPORTS.labels(result).inc()
        log.info({"id": report.id, "login": report.login, "report": report.label, "result": result})

    def _whom_to_tell(self, report: MailedReport) -> str | None:
        # A program gets no answer (RFC 3834, 2), or two of them could write to each other for ever.
        kinds = {it.strip().lower() for it in raw_values(report.message, "Auto-Submitted")}
        if kinds - {"no"} or not report.sender or self._settings.release_route is None:
            return None
        return next(filter(PLAIN_ADDRESS.fullmatch, addresses_of(self._settings, report)), None)

    def _queue_notice(self, report: MailedReport, problem: ReportProblem, to: str) -> None:
        host = self._settings.own_name
        author = f"Spam filter <{self._settings.digest.sender or f'postmaster@{host}'}>"
        notice = EmailMessage(SMTP.clone(cte_type="7bit", utf8=not f"{author}{to}".isascii()))
        notice["From"], notice["To"], notice["Subject"] = author, to, _SUBJECT
        notice["Date"], notice["Message-ID"] = formatdate(localtime=True), make_msgid(domain=host)
        notice["Auto-Submitted"] = "auto-replied"
        subject = "" if problem is ReportProblem.UNREADABLE else _subject_of(report.message)
        notice.set_content(f"{_SUBJECT}.\n\n{subject}{fill(problem.value)}\n")
        message = notice.as_bytes()
        utf8 = () if message.isascii() else (b"BODY=8BITMIME", b"SMTPUTF8")
        OutboxStore(self._database).add(
            OutboxEntry(report.id, time.time(), "", author, _SUBJECT),
            envelope_path(b"<>", utf8),
            [StampedCopy([], [envelope_path(f"<{to}>".encode())])],
            message,
        )


def _subject_of(forward: bytes) -> str:
    return f"    Subject: {caption(extract_message(forward).subject_as_sent)}\n\n"
