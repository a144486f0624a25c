import pytest

from tests import samples


def test_tokens_shows_stems_and_keeps_control_characters_from_the_terminal(make_site):
    site = make_site()
    message = samples.message(b"The running dogs\r\n", subject="Hi\x1b[2J")

    (report,) = site.json("tokens", "-", input=message)
    shown = site.run("tokens", "-", input=message).stdout

    assert report["tokens"]["word"][-2:] == ["run", "dog"]
    assert "from:sender" in report["tokens"]["header"]
    assert b"run dog" in shown
    assert b"\x1b" not in shown


def test_words_gives_the_textbook_figures(make_site, tmp_path):
    site = make_site(classifier={"model": "multinomial"})
    (tmp_path / "rows.csv").write_text("label,text\nspam,pills pills cheap\nham,cheap lunch\n")
    site.run("learn", "--csv", tmp_path / "rows.csv")

    pills, ignored = site.json("words", "Pills", "the")

    assert (pills["stem"], pills["spam"], pills["ham"]) == ("pill", 2, 0)
    assert pills["p_word_given_spam"] == pytest.approx(3 / 6)
    assert pills["p_word_given_ham"] == pytest.approx(1 / 5)
    assert pills["p_spam_given_word"] == pytest.approx(5 / 7)
    assert ignored["stem"] is None


def test_words_agrees_with_the_clues(make_site):
    site = make_site(trained=True)
    (checked,) = site.json("check", "--explain", "-", input=samples.spam(samples.UNSEEN))
    word = next(it["text"] for it in checked["clues"] if it["group"] == "word" and it["share"] > 0)

    (report,) = site.json("words", word)

    assert report["spam"] > report["ham"]
    assert report["p_spam_given_word"] > 0.5
    assert b"P(spam|word)" in site.run("words", word, "the").stdout
