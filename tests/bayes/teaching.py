"""A model and its table in memory, taught without a ledger."""

from nbmilter.bayes.fitting import fit
from nbmilter.bayes.model import make_model
from nbmilter.bayes.table import Table
from nbmilter.mail.extract import extract_message
from nbmilter.records import Label, LessonCounts


def empty_table():
    return Table(memoryview(bytearray(Table.SIZE)))


class Pupil:
    def __init__(self, spam, ham):
        self.model = make_model("adaptive", ["en"], [])
        self.table = empty_table()
        self.lesson_counts = LessonCounts(len(spam), len(ham), len(spam), len(ham))
        tokens = [self.tokens(message) for message in [*spam, *ham]]
        ids = range(len(tokens))
        self.weights = fit(
            self.model,
            self.table,
            ids[: len(spam)],
            ids[len(spam) :],
            lambda wanted: map(tokens.__getitem__, wanted),
        )

    def tokens(self, message):
        return self.model.tokens(extract_message(message))

    def assess(self, message):
        return self.model.assess(self.table, self.tokens(message), self.lesson_counts)

    def score(self, message):
        return self.assess(message).score

    def teach(self, message, label: Label):
        tokens = self.tokens(message)
        self.table.add(
            tokens, label, self.model.weigh(self.table, tokens, label, self.lesson_counts)
        )
