import json

import pytest

from nbmilter.bayes.tokens import TOKENIZER_VERSION
from tests.bayes.golden.record import RECORD, measure


@pytest.mark.parametrize("model", ["adaptive", "multinomial"])
def test_tokens_and_scores_change_only_with_the_tokenizer_version(model):
    recorded = json.loads(RECORD.read_text())

    advice = "raise TOKENIZER_VERSION, then run: python -m tests.bayes.golden.record"
    assert (TOKENIZER_VERSION, measure(model)) == (recorded["version"], recorded[model]), advice
