import pytest

from nbmilter.bayes.memo import Memo
from nbmilter.bayes.words import Vocabulary, number_of
from nbmilter.errors import SettingsError


def stems(text, languages=("en",)):
    vocabulary = Vocabulary(languages)
    found = [stem for stem, _ in vocabulary.read(text)]
    assert vocabulary.numbers(text) == b"".join(map(number_of, found))
    return found


def test_words_are_folded_and_stemmed_and_stop_words_go():
    assert stems("The WINNERS are running for $500, free!") == ["winner", "run", "$500", "free"]


@pytest.mark.parametrize(
    "disguise",
    [
        "vi\u200bag\u00adra",
        "vіаgrа",
        "VΙΑGRΑ",
        "ｖｉａｇｒａ",
        "𝐕𝐢𝐚𝐠𝐫𝐚",
        "vìágrä",
        "ᴠɪᴀɢʀᴀ",
        "viaցra",
        "ᏙᎥᎪᏀᎡa",
        "vіágra",
        "“Viagra”\u00a0",
    ],
)
def test_a_disguised_word_reads_as_the_plain_one(disguise):
    assert stems(disguise) == ["viagra"]


def test_russian_is_not_mistaken_for_disguised_latin():
    assert stems("Сахар роса") == ["сахар", "роса"]


def test_vowel_signs_do_not_split_a_word():
    assert stems("हिन्दी भाषा") == ["हिन्दी", "भाषा"]


@pytest.mark.parametrize("sentence", ["代开发票", "お得な情報", "무료대출", "สมัครฟรี"])
def test_unspaced_scripts_are_read_a_character_at_a_time(sentence):
    assert stems(sentence) == list(sentence)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("ﾌﾟﾚｾﾞﾝﾄ", "プレゼント"),
        ("お得なｾｰﾙ", "お得なセール"),
        ("ｃｒｅ\u0301ｅ\u0301ｅｓ", "créées"),
    ],
)
def test_a_mark_joins_its_letter_in_any_width(written, plain):
    assert stems(written, ["fr"]) == stems(plain, ["fr"])


def test_the_named_languages_are_stemmed_and_stopped():
    assert stems("die Rechnungen und the payments", ["en", "de"]) == stems(
        "Rechnung payment", ["en", "de"]
    )
    assert stems("我的发票", ["zh"]) == ["发", "票"]


def test_only_the_start_of_an_endless_run_is_read():
    assert len(stems("票" * 10_000)) == 2000


def test_dates_and_blobs_are_not_words():
    assert stems(f"Monday 3rd March 2024 a8f3k29dk3l0x7 {'x' * 32_000} mp3") == ["mp3"]


@pytest.mark.parametrize("language", ["xx", "english", "", "é"])
def test_an_unknown_language_is_refused_by_name(language):
    with pytest.raises(SettingsError, match=f"classifier.languages.*{language!r}"):
        Vocabulary([language])


def test_a_memo_stays_within_its_bounds():
    memo = Memo(str.upper, entries=3, longest_key=2)

    assert [memo[key] for key in ["a", "b", "c", "d", "long"]] == ["A", "B", "C", "D", "LONG"]
    assert len(memo) <= 3
    assert "long" not in memo
