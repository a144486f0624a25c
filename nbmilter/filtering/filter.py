"""The one way from a message to a verdict. It uses no database, and never fails.

It asks DNS only under `--verify`. Otherwise a judgement says where proof would change it.
"""

import logging
import time
from dataclasses import replace
from errno import ENOMEM

from msgspec import Struct

from nbmilter.bayes.index import IndexReader, index_path
from nbmilter.bayes.model import model_for
from nbmilter.config.policy import Thresholds
from nbmilter.config.settings import Settings
from nbmilter.filtering.policy import MessageDecision, Policy
from nbmilter.filtering.signals.correspondents import Correspondents
from nbmilter.filtering.signals.gtube import Gtube
from nbmilter.filtering.signals.impersonation import Impersonation
from nbmilter.filtering.signals.local_rules import LocalRules
from nbmilter.filtering.signals.personal import PersonalChoices
from nbmilter.filtering.signals.repeats import Repeats, UnlessReported
from nbmilter.filtering.signals.sender_lists import SenderLists
from nbmilter.filtering.signals.signal import AdjustmentFor, Inspection, Signal
from nbmilter.mail.extract import Extract, extract_message
from nbmilter.mail.ids import new_id
from nbmilter.mail.stamp import Stamp
from nbmilter.memories.corrections import corrections_file
from nbmilter.people.aliases import Aliases
from nbmilter.proof.prover import Proof, Prover
from nbmilter.records import Action, Assessment, Clue, Envelope, EnvelopePath, Verdict

log = logging.getLogger(__name__)

NO_ENVELOPE = Envelope(EnvelopePath("", b"<>"))
_NO_ASSESSMENT = Assessment(evidence=0.0, score=0.0, probability=0.5, ready=False)


class AwaitedProof(Struct, frozen=True):
    """The domain whose proof would change an outcome, and the decision for each answer."""

    domain: str
    decisions: dict[Proof, MessageDecision]


class Judgement(Struct):
    """What was read in one message, what the model made of it, and what is to happen."""

    id: str
    time: float
    extract: Extract
    assessment: Assessment
    decision: MessageDecision
    ran_out_of_memory: bool = False
    awaited: AwaitedProof | None = None
    """While this is set, `decision` is the one for an unproven sender."""
    proof: Proof | None = None

    def settle(self, proof: Proof) -> None:
        assert self.awaited
        self.decision, self.awaited, self.proof = self.awaited.decisions[proof], None, proof

    @property
    def verdict(self) -> Verdict:
        return self.decision.stamped.verdict

    @property
    def action(self) -> Action:
        return self.decision.stamped.action

    @property
    def score(self) -> float:
        return self.decision.stamped.score

    def stamp(self) -> Stamp:
        stamped = self.decision.stamped
        probability = self.assessment.probability
        return Stamp(
            self.id,
            stamped.verdict,
            stamped.score,
            stamped.required,
            probability,
            stamped.reason,
            stamped.subject_tag,
        )


class Filter:
    """The model, the signals and the policy, on this host's local files."""

    def __init__(self, settings: Settings) -> None:
        self.model = model_for(settings)
        self.index = IndexReader(index_path(settings.state_dir, self.model.fingerprint))
        self.aliases = Aliases(settings.digest)
        self._trusted_ids = settings.classifier.trusted_authserv_ids
        self._senders = SenderLists(settings)
        self.correspondents = Correspondents(settings)
        self._prover = Prover(settings) if settings.dns.is_awaited else None
        corrections = corrections_file(settings.state_dir, self.model.fingerprint)
        repeats = Repeats(corrections, self.model, settings.own_domains)
        # The first that settles a recipient's verdict has the last word on it.
        self._signals: list[Signal] = [
            Gtube(),
            self._senders,
            LocalRules(settings.policy.rules),
            repeats,
            UnlessReported(repeats, PersonalChoices(corrections, settings.own_domains)),
            # Before correspondents: whoever has once answered an impostor has written to them.
            Impersonation(settings.policy.protected_people(), settings.own_domains),
            UnlessReported(repeats, self.correspondents),
        ]
        self._stamps_logins = settings.milter.score_authenticated
        self._policy = Policy(settings, self.aliases)

    def look_again(self) -> None:
        """See a refit or a list change at once, not a fraction of a second later."""
        self.index.look_again()
        self._senders.look_again()

    def only_watches(self, envelope: Envelope) -> bool:
        """Tell whether this is a user's own mail, which is scored but passes as it is."""
        return bool(envelope.login) and not self._stamps_logins

    def would_wait(self, envelope: Envelope) -> bool:
        """Tell whether `judge` has to ask another program, and so belongs in a thread."""
        return not self.only_watches(envelope) and bool(self.aliases.unknown(envelope))

    def judge(self, message: bytes | Extract, envelope: Envelope = NO_ENVELOPE) -> Judgement:
        now = time.time()
        id = new_id(now)
        try:
            extract = extract_message(message) if isinstance(message, bytes) else message
            table, lesson_counts = self.index.view()
            tokens = self.model.tokens(extract)
            assessment = self.model.assess(table, tokens, lesson_counts)
            raw = message if isinstance(message, bytes) else b""
            inspection = Inspection(
                raw, extract, envelope, tokens, table, assessment, self._trusted_ids
            )
            if not self.only_watches(envelope):
                self.aliases.look_up(envelope)
            signals = self._examine(inspection)
            decision = self._policy.decide(assessment, signals, envelope)
            judgement = Judgement(id, now, extract, assessment, decision)
            if inspection.domain_to_prove and not envelope.login:
                judgement.awaited = self._awaited_proof(inspection, signals, decision)
            if judgement.awaited and self._prover:
                judgement.settle(self._prover.prove(judgement.awaited.domain, raw, envelope))
        except Exception as error:
            log.exception("%s: cannot be scored", id)
            was_memory = isinstance(error, MemoryError) or getattr(error, "errno", 0) == ENOMEM
            decision = self._policy.failure()
            return Judgement(id, now, Extract(), _NO_ASSESSMENT, decision, was_memory)
        return judgement

    def _examine(self, inspection: Inspection) -> list[AdjustmentFor]:
        # Lists and choices are about incoming mail, and say nothing of whether a login is stolen.
        signals = [Gtube()] if self.only_watches(inspection.envelope) else self._signals
        return [said for it in signals if (said := it.examine(inspection))]

    def _awaited_proof(
        self, inspection: Inspection, signals: list[AdjustmentFor], unproven: MessageDecision
    ) -> AwaitedProof | None:
        assessment, envelope = inspection.assessment, inspection.envelope
        outcomes = unproven.outcomes(len(envelope.recipients))
        if all(verdict is Verdict.HAM for verdict, _ in outcomes):
            return None
        if_proven = self._examine(replace(inspection, supposes_proof=True))
        proven = self._policy.decide(assessment, if_proven, envelope)
        if proven.outcomes(len(envelope.recipients)) == outcomes:
            return None
        unknown = self._policy.decide(assessment, signals, envelope, if_proven)
        decisions = {Proof.PROVEN: proven, Proof.UNPROVEN: unproven, Proof.UNKNOWN: unknown}
        return AwaitedProof(inspection.domain_to_prove, decisions)

    def thresholds_for(self, recipient: str | None) -> Thresholds:
        return self._policy.thresholds_for(recipient)

    def clues(self, extract: Extract) -> list[Clue]:
        table, lesson_counts = self.index.view()
        return self.model.clues(table, extract, lesson_counts)
