import pytest

from nbmilter.errors import InputError
from nbmilter.mail.files.csv_rows import read_csv

ROWS = [("spam", "Win £5, now"), ("ham", "See you at the café")]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "rows.csv").write_bytes(text.encode(encoding))
        return read_csv(tmp_path / "rows.csv")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        'label,text\nspam,"Win £5, now"\nham,See you at the café\n',
        "My messages\r\n\r\nText;Label\r\nWin £5, now;SPAM\r\n;\r\nSee you at the café;Ham\r\n",
        "spam\tWin £5, now\nham\tSee you at the café",
        'id, message, spam\r1, "Win £5, now", 1\r2, See you at the café, 0\r',
        'sms_text,spam\n"Win £5, now",1\n,1\nSee you at the café,0\n',
        '1,"Win £5, now"\n0,See you at the café\n',
        'v1,v2,,,\nspam,"Win £5,",now,,\nham,See you at the café,,,\n',
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rows(read, text, encoding):
    assert [(row.label, row.text) for row in read(text, encoding)] == ROWS


@pytest.mark.parametrize("text", ["拷拔脆浇", "Ниво", "✅ ℃ ㎡", "é"])
def test_utf8_is_never_taken_for_something_else(read, text):
    assert read(f"label,text\nspam,{text}\nham,See you at the café\n")[0].text == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("gbk", "本公司可以优惠代开各类发票"), ("cp1251", "Дешёвые часы только сегодня")],
)
def test_a_file_in_an_older_charset_is_recognised(read, encoding, text):
    assert read(f"label,text\nspam,{text}\nham,Ok\n", encoding)[0].text == text


def test_a_stray_quote_between_tabs_swallows_no_rows(read):
    rows = read('ham\t"Hello\nspam\tWin\nham\tBye\n')

    assert [row.text for row in rows] == ['"Hello', "Win", "Bye"]


def test_a_repeated_row_is_a_lesson_of_its_own(read):
    first, second = read("label,text\nham,Ok\nham,Ok\n")

    assert first.identity != second.identity
    assert read("label,text\nham,Ok\n")[0].identity == first.identity


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "label,text\nham,a\nmaybe,b\n",
            "line 3: expected the label spam, ham, 1 or 0, got 'maybe'",
        ),
        ("label,text\nham\n", "line 2: expected a label and a text"),
        ('label,text\nham,"a\nspam,b\n', "line 2: unexpected end of data; is a closing quote"),
        ("spma,a\nham,b\nspam,c\n", "line 1: expected the label"),
        ("email,label,mail_text\na@x,spam,Win\n", "no label and text columns"),
        ("name,age\nAl,3\n", "no label and text columns"),
    ],
)
def test_a_bad_row_is_named(read, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(text)
