import random

import pytest

from nbmilter.bayes.words import Vocabulary, number_of

# Han, kana, Hangul, Thai, signs, full-width and accented letters, marks, and invisible characters.
ALPHABET = "的发票会議かカ가กั่𠀀，。★€½㈱™ＡｂéßаΩ\u200b\u3000\xa0 \n.$%ab12"
COMBINING = "\u3099\u0301\u11a8ｶﾞ"


@pytest.mark.parametrize("alphabet", [ALPHABET, ALPHABET + COMBINING])
@pytest.mark.parametrize("languages", [["en"], ["en", "zh"]])
def test_unspaced_text_gets_the_numbers_of_the_words_that_are_read(languages, alphabet):
    vocabulary, choices = Vocabulary(languages), random.Random(1).choices

    for length in [*range(60)] * 3 + [3000]:
        text = "代开发票" + "".join(choices(alphabet, k=length))

        for limit in -1, 3:
            stems = [stem for stem, _ in vocabulary.read(text, limit)]
            assert vocabulary.numbers(text, limit) == b"".join(map(number_of, stems)), text
