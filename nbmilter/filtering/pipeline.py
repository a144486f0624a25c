"""What the proxy and the milter share: judging a message, and accounting for it."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from nbmilter import metrics
from nbmilter.config.settings import Settings
from nbmilter.filtering.buffers import MemoryBudget
from nbmilter.filtering.filter import Filter, Judgement
from nbmilter.filtering.outgoing import OutgoingRecorder
from nbmilter.filtering.policy import CopyDecision
from nbmilter.filtering.recorder import Recorder
from nbmilter.mail.extract import Extract, pack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.other_filters import other_filters_verdict
from nbmilter.mail.stamp import Header
from nbmilter.people.names import folded
from nbmilter.proof.prover import Prover
from nbmilter.records import Action, Envelope, EnvelopePath, Verdict
from nbmilter.store.fates import Fate, RecordedVerdict, pack_verdicts
from nbmilter.store.history import HistoryEntry, KeptExtract
from nbmilter.store.observed import NO_HEADER
from nbmilter.store.sql.database import Database
from nbmilter.text import caption

log = logging.getLogger(__name__)

# Smaller mail takes a few milliseconds, to which a thread would add a third.
_LARGEST_JUDGED_INLINE = 1 << 20
_RECIPIENTS_LOGGED = 10
_TEST_MESSAGE = b"Subject: A test\r\nContent-Type: text/html\r\n\r\n<p>Can this be scored?\r\n"


class MessageInFlight(Struct):
    """One message on its way through. `action` is what happens to those with no other copy."""

    message: bytes
    envelope: Envelope
    judgement: Judgement
    started: float
    identity: bytes
    action: Action
    held: list[EnvelopePath]
    copies: list[CopyDecision]

    @property
    def needs_storing(self) -> bool:
        return bool(self.held or self.copies)

    @property
    def needs_proof(self) -> bool:
        return self.judgement.awaited is not None

    def copied(self) -> list[EnvelopePath]:
        return [path for copy in self.copies for path in copy.recipients]

    def diverted(self) -> list[EnvelopePath]:
        """List the recipients who are taken out of the sender's transaction."""
        return self.held + self.copied() if self.copies else self.held

    def copy_headers(self, copy: CopyDecision, host: str) -> list[Header]:
        decision = replace(self.judgement.decision, stamped=copy.stamped)
        return replace(self.judgement, decision=decision).stamp().headers(host)

    def forward_to_all(self) -> None:
        self.judgement.decision = self.judgement.decision.forwarded_to_all()
        self.action, self.held, self.copies = Action.FORWARD, [], []

    def own_reply(self) -> bytes:
        """Return the reply for a message that goes no further."""
        if self.action is Action.REJECT:
            return b"550 5.7.1 Message refused as spam, id %b" % self.judgement.id.encode()
        return b"250 2.0.0 Ok: accepted as %b" % self.judgement.id.encode()


class Pipeline:
    """One worker's way from a message to its decision, and to the log, metrics and history."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        on_breakdown: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_breakdown` is called, from any thread, when this process can no longer score."""
        self.budget = MemoryBudget(settings.max_bytes_in_flight, settings.state_dir)
        self.observing = settings.policy.observe
        self._filter = Filter(settings)
        self._host = settings.own_name
        self._site_line = settings.policy.tag_at
        self._keeps_history = settings.history.keep_days > 0
        self._recorder = Recorder(database)
        self._notes_sent_mail = settings.correspondents.keep_days > 0
        self._outgoing = OutgoingRecorder(database)
        self._prover = Prover(settings)
        self._on_breakdown = on_breakdown
        self._could_score = self._can_score()
        self._counters = {
            (verdict, action): metrics.MESSAGES.labels(verdict, action)
            for verdict in Verdict
            for action in Action
        }

    def close(self) -> None:
        self._recorder.close()
        self._outgoing.close()

    def note_sent(self, head: bytes, envelope: Envelope) -> None:
        """Note whom a user who logged in is writing to. It neither waits nor fails."""
        try:
            if self._notes_sent_mail:
                self._outgoing.note_sent(head, envelope)
        except Exception:
            log.exception("%s: its recipients cannot be noted", envelope.queue_id)

    def is_quick(self, size: int, envelope: Envelope) -> bool:
        return size <= _LARGEST_JUDGED_INLINE and not self._filter.would_wait(envelope)

    def judge_inline(self, message: bytes, envelope: Envelope) -> MessageInFlight:
        """If the result `needs_proof`, it must go through `prove` before it is acted on."""
        started = time.perf_counter()
        judgement = self._filter.judge(message, envelope)
        if judgement.verdict is Verdict.ERROR:
            self._check_health(judgement)
        identity = message_identity(message, is_arriving=True) if self._keeps_history else b""
        return self._in_flight(message, envelope, judgement, started, identity)

    def _in_flight(
        self,
        message: bytes,
        envelope: Envelope,
        judgement: Judgement,
        started: float,
        identity: bytes,
    ) -> MessageInFlight:
        if self.observing:
            return MessageInFlight(
                message, envelope, judgement, started, identity, Action.FORWARD, [], []
            )
        held, copies = judgement.decision.held, judgement.decision.copies
        return MessageInFlight(
            message, envelope, judgement, started, identity, judgement.action, held, copies
        )

    async def judge(self, message: bytes, envelope: Envelope) -> MessageInFlight:
        if self.is_quick(len(message), envelope):
            return await self.prove(self.judge_inline(message, envelope))
        return await self.prove(await asyncio.to_thread(self.judge_inline, message, envelope))

    async def prove(self, in_flight: MessageInFlight) -> MessageInFlight:
        """Verify the sender, if that can change what happens to the message."""
        message, envelope, judgement = in_flight.message, in_flight.envelope, in_flight.judgement
        if not (awaited := judgement.awaited):
            return in_flight
        judgement.settle(await self._prover.prove_in_thread(awaited.domain, message, envelope))
        return self._in_flight(message, envelope, judgement, in_flight.started, in_flight.identity)

    def only_watches(self, envelope: Envelope) -> bool:
        return self._filter.only_watches(envelope)

    def is_spam_to_anyone(self, in_flight: MessageInFlight) -> bool:
        """Tell whether the text itself is spam, whatever its recipients have chosen."""
        judgement, assessment = in_flight.judgement, in_flight.judgement.assessment
        is_test = judgement.decision.stamped.reason == "gtube"
        return is_test or (assessment.ready and assessment.score >= self._site_line)

    def headers(self, in_flight: MessageInFlight) -> list[Header]:
        if self.only_watches(in_flight.envelope):
            return []
        stamp = in_flight.judgement.stamp()
        return stamp.observation() if self.observing else stamp.headers(self._host)

    def report(self, in_flight: MessageInFlight, reply: bytes) -> None:
        """Log, count and record a message, once its sender has been given `reply`."""
        judgement, envelope, extract = (
            in_flight.judgement,
            in_flight.envelope,
            in_flight.judgement.extract,
        )
        stamped = judgement.decision.stamped
        if self.only_watches(envelope):
            metrics.UNSCORED.inc()
        else:
            self._counters[stamped.verdict, in_flight.action].inc()
            metrics.SCORES.observe(stamped.score)
            metrics.LATENCY.observe(time.perf_counter() - in_flight.started)
        recipients = [path.address for path in envelope.recipients]
        answer = caption(reply.decode(errors="replace"))
        fields: dict[str, object] = {
            "id": judgement.id,
            "queue_id": envelope.queue_id,
            "client": envelope.client,
            "from": envelope.sender.address,
            "to": ",".join(recipients[:_RECIPIENTS_LOGGED]),
            "recipients": len(recipients),
            "size": len(in_flight.message),
            "verdict": stamped.verdict,
            "score": round(stamped.score, 2),
            "action": in_flight.action,
            "reply": answer,
        }
        if envelope.login:
            fields["login"] = envelope.login
        if stamped.reason:
            fields["reason"] = stamped.reason
        if judgement.proof:
            fields["proof"] = judgement.proof
        if in_flight.held:
            fields["held"] = len(in_flight.held)
        if in_flight.copies:
            fields["copied"] = len(in_flight.copied())
        if self.observing:
            fields["would"] = stamped.action
        log.info(fields)
        entry = HistoryEntry(
            judgement.id,
            judgement.time,
            envelope.sender.address,
            "\n".join(recipients),
            caption(extract.sender),
            caption(extract.subject_as_sent),
            stamped.verdict,
            in_flight.action,
            stamped.score,
            stamped.reason,
            envelope.queue_id,
            answer,
            judgement.assessment.score,
            _own_verdicts(in_flight)
            if judgement.decision.by_recipient or stamped.adjustments
            else "",
            folded(envelope.login),
            "\n".join(
                {it.subject_tag for it in (stamped, *judgement.decision.by_recipient)} - {""}
            ),
        )
        if self.observing and self._keeps_history and not self.only_watches(envelope):
            entry.other_verdict = other_filters_verdict(in_flight.message) or NO_HEADER
        kept = (
            KeptExtract(judgement.id, in_flight.identity, pack(extract))
            if self._keeps_history
            else None
        )
        self._recorder.record(entry, kept)
        if stamped.verdict is not Verdict.SPAM:
            self._note_list_post(extract)

    def _note_list_post(self, extract: Extract) -> None:
        # The message may have been delivered by now, so its sender must still get the reply.
        with suppress(OSError):
            if post := self._filter.correspondents.news_of_lists(extract):
                self._outgoing.note_list_post(post)

    def _check_health(self, failed: Judgement) -> None:
        """Neither one bad message nor a fault that a new process would share is a reason to go."""
        if failed.ran_out_of_memory or (self._could_score and not self._can_score()):
            log.error("this worker can no longer score, and asks to be replaced")
            self._on_breakdown()

    def _can_score(self) -> bool:
        self._filter.look_again()
        return self._filter.judge(_TEST_MESSAGE).verdict is not Verdict.ERROR


def _own_verdicts(in_flight: MessageInFlight) -> str:
    decision, held = in_flight.judgement.decision, set(in_flight.held)
    copied, verdicts = set(in_flight.copied()), []
    recipients = in_flight.envelope.recipients
    decisions = decision.by_recipient or [decision.stamped] * len(recipients)
    for path, own in zip(recipients, decisions, strict=True):
        fate = Fate.HELD if path in held else Fate.WAITING if path in copied else Fate.DELIVERED
        stamped = decision.stamped.verdict if fate is Fate.DELIVERED else own.verdict
        verdicts.append(
            RecordedVerdict(
                own.verdict, round(own.score, 2), own.reason, stamped, fate, own.signals()
            )
        )
    return pack_verdicts(verdicts)
