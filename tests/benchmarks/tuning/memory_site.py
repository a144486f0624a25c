"""The product's model on tokens that were read once, with no ledger, guard, repeats or choices."""

import pickle
from collections import defaultdict, deque
from functools import cache

from nbmilter.bayes.adaptive import Adaptive
from nbmilter.bayes.calibration import SPAM_LINE
from nbmilter.bayes.fitting import fit, refit_is_due
from nbmilter.bayes.model import UNSURE_AT, model_for
from nbmilter.bayes.table import Table
from nbmilter.config.settings import Settings
from nbmilter.evaluation.corpus import Sample, from_index
from nbmilter.evaluation.replay import ScoredSample
from nbmilter.learning.mailbox.rules import LEFT_ALONE
from nbmilter.mail.extract import extract_message
from nbmilter.mail.wire import header_length, raw_values
from nbmilter.records import Action, Label, LessonCounts, Verdict
from nbmilter.store.ledger.state import RECENT_HAM

SPAM, HAM = Label.SPAM, Label.HAM
MODEL = model_for(Settings())


def tokenised(samples):
    """Keep each message's label, its header for the mailbox rules, and its tokens."""
    return [
        (str(it.label), raw[: header_length(raw)], MODEL.tokens(extract_message(raw)))
        for it in samples
        for raw in [it.content]
    ]


@cache
def cached_corpus(name, index, folder):
    path = folder / f"{name}-{MODEL.fingerprint}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(tokenised(from_index(index).samples)))
    return pickle.loads(path.read_bytes())


class MemorySite:
    """Both a Learner and a SiteLearner for its `samples`."""

    def __init__(self, corpus, constants):
        self.samples = [Sample(str(n), Label(it[0]), it[1]) for n, it in enumerate(corpus)]
        self._tokens = [tokens for _, _, tokens in corpus]
        self._model = Adaptive(MODEL.tokenizer, MODEL.fingerprint, constants)
        self.table = Table(memoryview(bytearray(Table.SIZE)), constants.experience_power)
        self.counts = LessonCounts()
        self._lessons = {SPAM: [], HAM: []}
        self._fitted = (0, 0)
        self._recent_ham = deque(maxlen=RECENT_HAM)
        self._labels_by_sender = defaultdict(set)

    def load(self, lessons):
        for sample, label in lessons:
            self._lessons[label].append(int(sample.name))
            self._labels_of_sender(sample).add(label)
        self._refit()

    def judge(self, sample):
        said = self._model.assess(self.table, self._tokens[int(sample.name)], self.counts)
        verdict = Verdict.UNSURE if said.score >= UNSURE_AT else Verdict.HAM
        if not said.ready or said.score >= SPAM_LINE:
            verdict = Verdict.SPAM if said.ready else Verdict.UNTRAINED
        return ScoredSample(
            sample.name, sample.label, said.evidence, said.score, verdict, Action.FORWARD
        )

    def judge_for(self, sample, recipient):
        return self.judge(sample)

    def teach(self, sample, label):
        self._add(sample, label)
        if refit_is_due(self.counts):
            self._refit()

    def teach_evening(self, lessons, now):
        undisputed = [
            it
            for it in lessons
            if it.reason not in LEFT_ALONE or self._labels_of_sender(it.sample) <= {it.label}
        ]
        for lesson in undisputed:
            self._add(lesson.sample, lesson.label)
            self._labels_of_sender(lesson.sample).add(lesson.label)
        if refit_is_due(self.counts):
            self._refit()

    def _labels_of_sender(self, sample):
        return self._labels_by_sender["".join(raw_values(sample.content, "From"))]

    def _add(self, sample, label):
        tokens = self._tokens[int(sample.name)]
        weight = self._model.weigh(self.table, tokens, label, self.counts)
        self.table.add(tokens, label, weight)
        self._lessons[label].append(int(sample.name))
        if label is HAM:
            self._recent_ham.append(weight)
        self._count()

    def _refit(self):
        spam, ham = self._lessons[SPAM], self._lessons[HAM]
        self.table.clear()
        weights = fit(
            self._model, self.table, spam, ham, lambda ids: map(self._tokens.__getitem__, ids)
        )
        self._fitted = len(spam), len(ham)
        self._recent_ham.extend(weights.get(id, 0) for id in ham[-RECENT_HAM:])
        self._count()

    def _count(self):
        recent = sum(self._recent_ham) // RECENT_HAM
        spam, ham = len(self._lessons[SPAM]), len(self._lessons[HAM])
        self.counts = LessonCounts(spam, ham, *self._fitted, recent)
