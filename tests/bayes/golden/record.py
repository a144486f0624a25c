"""Records the tokens and scores of a new tokenizer version: `python -m tests.bayes.golden.record`.

A stored weight is subtracted from the slots that the running tokenizer gives. If those change
under one version number, `undo` takes the weight from other slots than it was added to.
"""

import hashlib
import json
import sys
from pathlib import Path

from nbmilter.bayes.fitting import fit
from nbmilter.bayes.model import make_model
from nbmilter.bayes.table import Table
from nbmilter.bayes.tokens import TOKENIZER_VERSION
from nbmilter.mail.extract import extract_message
from nbmilter.records import LessonCounts
from tests.bayes.golden.messages import MESSAGES
from tests.samples import ham, spam

RECORD = Path(__file__).with_name("digests.json")
_LESSONS_A_CLASS = 100


def measure(model_name):
    """Return each message's token digest, and its score after the same sample lessons."""
    model = make_model(model_name, ["en", "de"], ["mx.example.org"])
    count = _LESSONS_A_CLASS
    lessons = [write(number) for write in (spam, ham) for number in range(count)]

    def tokens_of(raw):
        return model.tokens(extract_message(raw))

    table = Table(memoryview(bytearray(Table.SIZE)))
    ids = range(len(lessons))
    fit(model, table, ids[:count], ids[count:], lambda ids: (tokens_of(lessons[id]) for id in ids))
    counts = LessonCounts(count, count, count, count)
    measured = {}
    for name, raw in MESSAGES.items():
        tokens = tokens_of(raw)
        digest = hashlib.sha256(tokens.astype("<u4").tobytes()).hexdigest()[:16]
        measured[name] = f"{digest} {model.assess(table, tokens, counts).score:.3f}"
    return measured


if __name__ == "__main__":
    if RECORD.exists() and json.loads(RECORD.read_text())["version"] >= TOKENIZER_VERSION:
        sys.exit(f"Version {TOKENIZER_VERSION} is recorded. Raise TOKENIZER_VERSION first.")
    models = {name: measure(name) for name in ("adaptive", "multinomial")}
    RECORD.write_text(json.dumps({"version": TOKENIZER_VERSION, **models}, indent=1) + "\n")
