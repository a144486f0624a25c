"""From a score to what happens, for each recipient and for the message."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.bayes.model import UNSURE_AT
from nbmilter.config.policy import Thresholds
from nbmilter.config.settings import Settings
from nbmilter.filtering.signals.signal import Adjustment, AdjustmentFor, Effect, Recipient
from nbmilter.mail.addresses import scopes_of, split_address
from nbmilter.people.aliases import Aliases
from nbmilter.records import Action, Assessment, Envelope, EnvelopePath, Verdict
from nbmilter.store.fates import RecordedSignal
from nbmilter.text import caption

T = TypeVar("T")

# People must be able to report spam, and to complain that their own mail was blocked (RFC 2142).
_ALWAYS_DELIVERED = ("postmaster", "abuse")
_SQUEEZED_POINTS = 2.5
_MILDNESS = (Verdict.HAM, Verdict.UNTRAINED, Verdict.ERROR, Verdict.UNSURE, Verdict.SPAM)


class RecipientDecision(Struct, frozen=True):
    """The verdict and the action for one recipient. `required` is their `tag_at`."""

    verdict: Verdict
    action: Action
    score: float
    required: float
    reason: str = ""  # Why the model's own score was set aside.
    subject_tag: str = ""
    adjustments: tuple[Adjustment, ...] = ()  # The moves, and then the word that settled it.

    def signals(self) -> tuple[RecordedSignal, ...]:
        return tuple(
            RecordedSignal(
                it.reason, it.points if it.effect is Effect.MOVE else None, caption(it.detail)
            )
            for it in self.adjustments
        )


class CopyDecision(Struct, frozen=True):
    """Recipients who get a separate copy, and the decision to stamp on it."""

    stamped: RecipientDecision
    recipients: list[EnvelopePath]


class MessageDecision(Struct, frozen=True):
    """The decision to stamp, whose copies are held, and who gets one with another stamp.

    The others get the stamped action.
    """

    stamped: RecipientDecision
    held: list[EnvelopePath] = []
    held_score: float = 0
    copies: list[CopyDecision] = []
    by_recipient: list[RecipientDecision] = []
    """In the envelope's order. It is empty if `stamped` is everyone's own."""
    for_all: RecipientDecision | None = None
    """What to stamp instead, should everyone have to get the same message."""

    def outcomes(self, recipients: int) -> list[tuple[Verdict, Action]]:
        """List each recipient's verdict and action, or the one pair if there is no envelope."""
        decisions = self.by_recipient or [self.stamped] * max(recipients, 1)
        return [(it.verdict, it.action) for it in decisions]

    def forwarded_to_all(self) -> "MessageDecision":
        stamped = _forwarding(self.for_all or self.stamped)
        return MessageDecision(stamped, by_recipient=self.by_recipient)


class Policy:
    """The thresholds, and the recipients whose mail is never stopped."""

    def __init__(self, settings: Settings, aliases: Aliases) -> None:
        self._aliases = aliases
        self._thresholds = settings.policy.thresholds_by_scope()
        self._site = self._thresholds[""]
        self._anyone = Recipient("", ("",), self._site.tag_at)
        self._can_hold = settings.release_route is not None
        self._observing = settings.policy.observe
        domains = settings.local_domains
        self._local_domains = None if domains is None else {d.lower().lstrip("@") for d in domains}

    def failure(self) -> MessageDecision:
        return MessageDecision(
            RecipientDecision(Verdict.ERROR, Action.FORWARD, 0.0, self._site.tag_at)
        )

    def decide(
        self,
        assessment: Assessment,
        signals: list[AdjustmentFor],
        envelope: Envelope,
        if_proven: list[AdjustmentFor] | None = None,
    ) -> MessageDecision:
        """Mail is not stopped for anyone to whom the signals in `if_proven` would let it pass."""

        def decide_for(to: Recipient, thresholds: Thresholds) -> RecipientDecision:
            decision = _decide(assessment, thresholds, signals, to)
            if if_proven is None:
                return decision
            might_pass = _decide(assessment, thresholds, if_proven, to).action is Action.FORWARD
            return _forwarding(decision) if might_pass else decision

        if not envelope.recipients or (not signals and len(self._thresholds) == 1):
            decision = decide_for(self._anyone, self._site)
            is_for_all = decision.action is Action.FORWARD and not decision.subject_tag
            if is_for_all or not envelope.recipients:
                return MessageDecision(decision)
        decisions = []
        for recipient in envelope.recipients:
            mailbox = self._aliases.mailbox_of(recipient.address)
            scopes = scopes_of(recipient.address, mailbox)
            thresholds = self._closest_thresholds(scopes)
            decision = decide_for(Recipient(mailbox, scopes, thresholds.tag_at), thresholds)
            if envelope.login or self._is_exempt(recipient.address):
                decision = _forwarding(decision)
            if decision.subject_tag and (envelope.login or self._is_foreign(recipient.address)):
                decision = replace(decision, subject_tag="")
            decisions.append(decision)
        first = decisions[0]
        if first.action is not Action.QUARANTINE and decisions.count(first) == len(decisions):
            return MessageDecision(first)
        return self._combine(decisions, envelope, assessment.score)

    def thresholds_for(self, address: str | None) -> Thresholds:
        scopes = scopes_of(address, self._aliases.mailbox_of(address)) if address else ("",)
        return self._closest_thresholds(scopes)

    def _closest_thresholds(self, scopes: tuple[str, ...]) -> Thresholds:
        return next(self._thresholds[it] for it in scopes if it in self._thresholds)

    def _is_exempt(self, recipient: str) -> bool:
        local = split_address(recipient)[0]
        return local.partition("+")[0] in _ALWAYS_DELIVERED or self._is_foreign(recipient)

    def _is_foreign(self, recipient: str) -> bool:
        domain = split_address(recipient)[1]
        return (
            bool(domain) and self._local_domains is not None and domain not in self._local_domains
        )

    def _combine(
        self, decisions: list[RecipientDecision], envelope: Envelope, model_score: float
    ) -> MessageDecision:
        """SMTP has one reply for all recipients, so nobody's rule may refuse another's mail."""

        def shared(some: list[RecipientDecision], action: Action) -> RecipientDecision:
            return _shared(some, action, model_score, self._site.tag_at)

        if all(decision.action is Action.REJECT for decision in decisions):
            return MessageDecision(shared(decisions, Action.REJECT), by_recipient=decisions)
        for_all = shared(decisions, Action.FORWARD)
        if envelope.login or not self._can_hold:
            return MessageDecision(for_all, by_recipient=decisions)
        # By the verdict and the subject tag that they are sent, or None if their copies are held.
        groups: dict[
            tuple[int, str] | None, tuple[list[RecipientDecision], list[EnvelopePath]]
        ] = {}
        for decision, recipient in zip(decisions, envelope.recipients, strict=True):
            sent = _MILDNESS.index(decision.verdict), decision.subject_tag
            key = sent if decision.action is Action.FORWARD else None
            theirs, recipients = groups.setdefault(key, ([], []))
            theirs.append(decision)
            recipients.append(recipient)
        stopping, held = groups.pop(None, ([], []))
        holding = shared(stopping or decisions, Action.QUARANTINE)
        # The mildest verdict stays in the sender's own transaction, where least can go wrong.
        copies = [
            CopyDecision(shared(groups[sent][0], Action.FORWARD), groups[sent][1])
            for sent in sorted(filter(None, groups))
        ]
        stamped = copies.pop(0).stamped if copies else holding
        if self._observing:
            stamped, copies = replace(for_all, action=stamped.action), []
        return MessageDecision(stamped, held, holding.score, copies, decisions, for_all)


def _forwarding(decision: RecipientDecision) -> RecipientDecision:
    return replace(decision, action=Action.FORWARD)


def _shared(
    decisions: list[RecipientDecision], action: Action, model_score: float, site_line: float
) -> RecipientDecision:
    """Make one stamp with the mildest verdict, which shows nobody another's rules or choices.

    What the recipients do not have in common gives way to the model's score and the site's line.
    """
    verdict = min((it.verdict for it in decisions), key=_MILDNESS.index)
    score = _common([it.score for it in decisions], model_score)
    line = _common([it.required for it in decisions], site_line)
    reason = _common([it.reason for it in decisions], "")
    if verdict is Verdict.SPAM:
        score = max(score, line)
    elif score >= line:  # Rules that compare the two numbers must agree with the verdict.
        score = line - 1
    subject_tag = _common([it.subject_tag for it in decisions], "")
    return RecipientDecision(verdict, action, score, line, reason, subject_tag)


def _common(values: list[T], otherwise: T) -> T:
    return values[0] if values.count(values[0]) == len(values) else otherwise


def _decide(
    assessment: Assessment, thresholds: Thresholds, signals: list[AdjustmentFor], to: Recipient
) -> RecipientDecision:
    moves, last_word = _hear(signals, to) if signals else ([], None)
    decision = _decision_after(assessment, thresholds, moves, last_word)
    heard = [*moves, last_word] if last_word else moves
    return replace(decision, adjustments=tuple(heard)) if heard else decision


def _decision_after(
    assessment: Assessment,
    thresholds: Thresholds,
    moves: list[Adjustment],
    last_word: Adjustment | None,
) -> RecipientDecision:
    score, line, reason, effect = assessment.score, thresholds.tag_at, "", None
    moved, subject_tag = 0.0, (thresholds.subject_tag or "").strip()
    if moves or last_word:
        moved = sum(move.points for move in moves)
        score += moved
        if last_word:
            effect, reason = last_word.effect, last_word.reason
        elif moves:
            reason = max(moves, key=lambda move: abs(move.points)).reason
        if last_word and effect in (Effect.PASS, Effect.CLEAR):
            points = last_word.points
            score = points if effect is Effect.PASS else min(score, points, line - 1)
            return RecipientDecision(Verdict.HAM, Action.FORWARD, score, line, reason)
        if last_word and effect is Effect.FLAG:
            score = max(last_word.points, line)
    if effect is Effect.TAG and (score < line or not assessment.ready):
        return RecipientDecision(Verdict.SPAM, Action.FORWARD, line, line, reason, subject_tag)
    if not (effect or assessment.ready):
        if moved <= 0 or moved < line:
            # Sieve's spamtest reads the score alone, so an unearned one stays short of the line.
            score = _short_of(line, score)
            return RecipientDecision(Verdict.UNTRAINED, Action.FORWARD, score, line, reason)
        score = moved  # The operator's own rules need no model.
    if score < line:
        verdict = Verdict.UNSURE if score >= UNSURE_AT else Verdict.HAM
        return RecipientDecision(verdict, Action.FORWARD, score, line, reason)
    action = Action.FORWARD
    if thresholds.reject_at is not None and score >= thresholds.reject_at:
        action = Action.REJECT
    elif thresholds.quarantine_at is not None and score >= thresholds.quarantine_at:
        action = Action.QUARANTINE
    return RecipientDecision(Verdict.SPAM, action, score, line, reason, subject_tag)


def _hear(
    signals: list[AdjustmentFor], to: Recipient
) -> tuple[list[Adjustment], Adjustment | None]:
    """Ask the signals in order until one settles the verdict. Return the moves, and that word."""
    moves: list[Adjustment] = []
    yielding = None
    for said in filter(None, (signal(to) for signal in signals)):
        if said.effect is Effect.MOVE:
            if not (said.yields and any(move.points < 0 for move in moves)):
                moves.append(said)
        elif not said.yields:
            return moves, said
        else:
            yielding = yielding or said
    return moves, yielding


def _short_of(line: float, score: float) -> float:
    """Leave low scores alone and squeeze the rest, in order, into the last points below `line`."""
    knee = line - _SQUEEZED_POINTS
    over = score - knee
    return score if over <= 0 else knee + _SQUEEZED_POINTS * over / (over + _SQUEEZED_POINTS)
