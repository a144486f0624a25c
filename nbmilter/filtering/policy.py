"""From a score to what happens, for each recipient and for the message."""

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.bayes.model import UNSURE_AT
from nbmilter.config.policy import Thresholds
from nbmilter.config.settings import Settings
from nbmilter.filtering.signals.signal import Adjustment, AdjustmentFor, Effect, Recipient
from nbmilter.mail.addresses import scopes_of, split_address
from nbmilter.people.aliases import Aliases
from nbmilter.records import Action, Assessment, Envelope, EnvelopePath, Verdict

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


class MessageDecision(Struct, frozen=True):
    """The decision to stamp, and whose copies are held. The others get the stamped action."""

    stamped: RecipientDecision
    held: list[EnvelopePath] = []
    held_score: float = 0


class Policy:
    """The thresholds, and the recipients whose mail is never stopped."""

    def __init__(self, settings: Settings, aliases: Aliases) -> None:
        self._aliases = aliases
        self._thresholds = settings.policy.thresholds_by_scope()
        self._site = self._thresholds[""]
        self._anyone = Recipient("", ("",), self._site.tag_at)
        self._can_hold = settings.release_route is not None
        domains = settings.local_domains
        self._local_domains = None if domains is None else {d.lower().lstrip("@") for d in domains}

    def failure(self) -> MessageDecision:
        return MessageDecision(
            RecipientDecision(Verdict.ERROR, Action.FORWARD, 0.0, self._site.tag_at)
        )

    def decide(
        self, assessment: Assessment, signals: list[AdjustmentFor], envelope: Envelope
    ) -> MessageDecision:
        if not envelope.recipients or (not signals and len(self._thresholds) == 1):
            decision = _decide(assessment, self._site, signals, self._anyone)
            if decision.action is Action.FORWARD or not envelope.recipients:
                return MessageDecision(decision)
        decisions = []
        for recipient in envelope.recipients:
            mailbox = self._aliases.mailbox_of(recipient.address)
            scopes = scopes_of(recipient.address, mailbox)
            thresholds = next(self._thresholds[s] for s in scopes if s in self._thresholds)
            asked_about = Recipient(mailbox, scopes, thresholds.tag_at)
            decision = _decide(assessment, thresholds, signals, asked_about)
            if envelope.login or self._is_exempt(recipient.address):
                decision = forwarding(decision)
            decisions.append(decision)
        return self._combine(decisions, envelope.recipients)

    def _is_exempt(self, recipient: str) -> bool:
        local, domain = split_address(recipient)
        if local.partition("+")[0] in _ALWAYS_DELIVERED:
            return True
        return (
            bool(domain) and self._local_domains is not None and domain not in self._local_domains
        )

    def _combine(
        self, decisions: list[RecipientDecision], recipients: list[EnvelopePath]
    ) -> MessageDecision:
        """SMTP has one reply for all recipients, so nobody's rule may refuse another's mail."""
        if all(decision.action is Action.REJECT for decision in decisions):
            return MessageDecision(_mildest(decisions))
        if not self._can_hold:
            return MessageDecision(forwarding(_mildest(decisions)))
        passing = [decision for decision in decisions if decision.action is Action.FORWARD]
        stopping = [decision for decision in decisions if decision.action is not Action.FORWARD]
        if not stopping:
            return MessageDecision(_mildest(passing))
        held = [
            recipient
            for recipient, decision in zip(recipients, decisions, strict=True)
            if decision.action is not Action.FORWARD
        ]
        holding = replace(_mildest(stopping), action=Action.QUARANTINE)
        return MessageDecision(_mildest(passing) if passing else holding, held, holding.score)


def forwarding(decision: RecipientDecision) -> RecipientDecision:
    return replace(decision, action=Action.FORWARD)


def _mildest(decisions: list[RecipientDecision]) -> RecipientDecision:
    return min(decisions, key=lambda it: (_MILDNESS.index(it.verdict), it.score - it.required))


def _decide(
    assessment: Assessment, thresholds: Thresholds, signals: list[AdjustmentFor], to: Recipient
) -> RecipientDecision:
    score, line, reason, effect = assessment.score, thresholds.tag_at, "", None
    if signals:
        moves, last_word = _hear(signals, to)
        score += sum(move.points for move in moves)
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
        return RecipientDecision(Verdict.SPAM, Action.FORWARD, line, line, reason)
    if not (effect or assessment.ready):
        # Sieve's spamtest reads the score alone, so an unearned one must stay short of the line.
        return RecipientDecision(Verdict.UNTRAINED, Action.FORWARD, _short_of(line, score), line)
    if score < line:
        verdict = Verdict.UNSURE if score >= UNSURE_AT else Verdict.HAM
        return RecipientDecision(verdict, Action.FORWARD, score, line, reason)
    action = Action.FORWARD
    if thresholds.reject_at is not None and score >= thresholds.reject_at:
        action = Action.REJECT
    elif thresholds.quarantine_at is not None and score >= thresholds.quarantine_at:
        action = Action.QUARANTINE
    return RecipientDecision(Verdict.SPAM, action, score, line, reason)


def _hear(
    signals: list[AdjustmentFor], to: Recipient
) -> tuple[list[Adjustment], Adjustment | None]:
    """Ask the signals in order until one settles the verdict. Return the moves, and that word."""
    moves, yielding = [], None
    for said in filter(None, (signal(to) for signal in signals)):
        if said.effect is Effect.MOVE:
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
