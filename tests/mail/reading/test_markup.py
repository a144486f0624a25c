import pytest

from nbmilter.mail.reading.markup import MAX_TERMS, read_html


def seen(markup):
    return read_html(markup)[0].split()


def test_inline_tags_and_comments_do_not_split_a_word():
    assert seen("V<b></b>i<!-- x -->a<SPAN>g</SPAN>r&#97; caf&eacute;") == ["Viagra", "café"]


def test_blocks_end_a_word():
    markup = "a<BR>b<p>c</p>d<table><tr><td>e</td><td>f</td></tr></table>g<ul><li>h<li>i</ul>j"

    assert seen(markup) == list("abcdefghij")


@pytest.mark.parametrize(
    "tag",
    [
        "header",
        "footer",
        "section",
        "article",
        "aside",
        "address",
        "figcaption",
        "button",
        "option",
        "nav",
        "main",
    ],
)
def test_newer_blocks_end_a_word_too(tag):
    assert seen(f"a<{tag}>b</{tag}>c") == ["a", "b", "c"]


def test_the_padding_of_a_preview_is_not_text():
    assert seen("Sale" + "&#847; &zwnj; &nbsp; " * 200 + "today") == ["Sale", "today"]


def test_an_element_cannot_have_more_attributes_than_the_parser_reads_quickly():
    names = b"".join(b'a%d=""' % number for number in range(MAX_TERMS + 1)).decode()

    assert seen(f"hello <p {names}>unread") == ["hello"]


def test_a_selected_option_is_not_copied():
    assert seen("<select><selectedcontent></selectedcontent><option selected>once") == ["once"]


def test_scripts_and_styles_are_not_text():
    assert seen("<title>t</title><style>p {}</style>hello<title>t</title><script>x()</script>") == [
        "hello"
    ]


@pytest.mark.parametrize(
    "attribute",
    [
        'style="DISPLAY : none"',
        'style="visibility:hidden"',
        'style="opacity:0"',
        'style="font-size:0px"',
        'style="font-size: 1px"',
        'style="color:#FFFFFF"',
        'color="white"',
        "hidden",
        "hidden class=x",
        'style="display:block;display:none"',
        'style="display:none !important; display:block"',
    ],
)
def test_hidden_text_is_set_apart(attribute):
    assert read_html(f"via<font {attribute}>meeting <i>notes</i></font>gra") == (
        "viagra",
        "meeting notes",
    )


@pytest.mark.parametrize("attribute", ['style="font-size:0"', "color=white", 'style="color:#fff"'])
def test_hidden_text_inside_hidden_text_does_not_show_either(attribute):
    visible, hidden = read_html(
        f"buy <font {attribute}>meeting <font {attribute}>notes</font></font>"
    )

    assert visible.split() == ["buy"]
    assert sorted(hidden.split()) == ["meeting", "notes"]


@pytest.mark.parametrize("word", ["color", "font-size"])
def test_naming_a_property_in_hidden_text_does_not_show_it(word):
    assert seen(f'buy <p style="{word}:{"white" if word == "color" else 0}">{word}</p>') == ["buy"]


@pytest.mark.parametrize(
    "markup",
    [
        '<p style="opacity:0.8;font-size:0.9em">shown</p>',
        '<p style="font-size:12px;background-color:#fff">shown</p>',
        '<div style="background:#036"><a style="color:#fff">shown</a></div>',
        '<div style="font-size:0"><p style="font-size:14px">shown</p></div>',
        '<p style="overflow:hidden;text-decoration:none">shown</p>',
        '<p style="-webkit-backface-visibility:hidden;--tw-bg-opacity:0">shown</p>',
        '<p style="font-size:11.0pt;mso-bidi-font-size:1.0pt">shown</p>',
        '<p style="display:none;display:block">shown</p>',
        '<p style="content:display:none">shown</p>',
        "<p style=\"display:'none';opacity:0px;font-size:0abc;visibility:hiddenx\">shown</p>",
        "<p style=\"x:';display:none;'\">shown</p>",
        '<p style="display:none;/**/display:block">shown</p>',
        '<p style="font-size:0;font:16px Arial">shown</p>',
        '<p hidden style="display:block">shown</p>',
        "<p color=white>shown</p>",
        '<font color=white style="color:black">shown</font>',
        '<p style="color:#fff"><a href="/">shown</a></p>',
        '<div style="font-size:0"><p style="font:16px/24px Arial">shown</p></div>',
        '<div style="font-size:0"><p class=text>shown</p></div>',
        '<div style="font-size:0"><font size=3>shown</font></div>',
        '<div style="visibility:hidden"><p style="visibility:visible">shown</p></div>',
    ],
)
def test_ordinary_styling_hides_nothing(markup):
    assert seen(markup) == ["shown"]


@pytest.mark.parametrize(
    "flood",
    [
        "<div>" * 20_000,
        "<div hidden>" * 8000,
        "".join(f"<b id={number}>" for number in range(2000)) + "<p></p>" * 9000,
        "<p><b " + " ".join(f"a{number}" for number in range(12_000)) + " hidden>" + "<p>x" * 990,
    ],
    ids=["deep", "deep and hidden", "unclosed formatting", "copied attributes"],
)
def test_a_flood_of_tags_leaves_the_opening_readable(flood):
    assert seen(f"<p>hello</p>{flood}")[0] == "hello"
