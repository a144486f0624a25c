import pytest

from nbmilter.mail.extract import extract_message


def read_html(markup):
    extract = extract_message(f"Content-Type: text/html\n\n{markup}".encode())
    return extract.text, extract.hidden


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


def test_invisible_characters_do_not_use_up_the_limit():
    assert seen("Sa" + "&zwnj;" * 12_000 + "le") == ["Sale"]


def test_a_media_query_that_every_screen_meets_is_no_condition():
    sheet = "<style>@media all and (min-width: 0px) {p {display: none}}</style>"

    assert seen(f"{sheet}Sale<p>notes") == ["Sale"]


@pytest.mark.parametrize(
    "style",
    [
        "max-height:0;position:relative;color:#fff",
        "opacity:0;animation:fade-in 1s forwards",
        "display:table;height:1px;overflow:hidden",
        "height:1%;overflow:hidden",
        "opacity:0.05;opacity:.5",
        "font-size:.9em;transform:scale(0.9)",
    ],
)
def test_a_newsletters_effects_hide_nothing(style):
    assert seen(f'<div style="{style}">Sale</div>') == ["Sale"]


def test_a_tag_with_a_flood_of_attributes_is_passed_over():
    names = b"".join(b'a%d=""' % number for number in range(50_000)).decode()

    assert seen(f"hello <p {names}hidden>there") == ["hello", "there"]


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
        'style="color:transparent"',
        'style="color:rgba(0, 0, 0, 0)"',
        'style="color:snow"',
        'style="color:#036;background:rgb(0,51,102)"',
        'style="background-color:black"',
        'style="font:0/0 a"',
        'style="display:block;max-height:0;overflow:hidden"',
        'style="display:inline-block;width:0px;overflow:hidden"',
        'style="position:absolute;left:-9999px"',
        'style="font-size:.1px"',
        'style="font-size:0.01em"',
        'style="font-size:1%"',
        'style="opacity:.01"',
        'style="display:/* a */none"',
        'style="display:block;transform:scale(0)"',
        'style="clip-path:inset(100%)"',
        'style="position:absolute;clip:rect(0, 0, 0, 0)"',
        'style="position:absolute;height:1px;overflow:hidden"',
        'style="display:block;max-height:0cm;overflow:hidden;padding:0 0"',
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
        '<p style="max-height:0">shown</p>',
        '<p style="max-height:40px;overflow:hidden">shown</p>',
        '<p style="height:0;padding-bottom:56%;overflow:hidden">shown</p>',
        '<span style="max-height:0;overflow:hidden">shown</span>',
        '<table background="a.jpg"><td style="color:#fff">shown</table>',
        '<div style="background:#fff url(a.jpg)"><p style="color:#fff">shown</p></div>',
        '<div style="background:linear-gradient(red,blue);color:white">shown</div>',
        '<p style="position:absolute;color:white">shown</p>',
        "<body bgcolor=black text=white>shown",
        "<table bgcolor=black><td bgcolor=white>shown</table>",
        '<div style="color:#eee"><p style="background:#111">shown</p></div>',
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


@pytest.mark.parametrize(
    "markup",
    [
        "<body bgcolor=#123456 text=white>shown<p style='color:#123456'>unseen</p>",
        "<table bgcolor=navy><td><font color=white>shown</font></table><font color=white>unseen",
        "<div style='color:#888'>shown<p style='background:#888'>unseen</p></div>",
        "<body text=ffffff>unseen<font color=red>shown</font>",
    ],
)
def test_colour_is_judged_against_the_elements_own_backdrop(markup):
    assert read_html(markup) == ("shown", "unseen")


def styled(sheet):
    return f'<style>{sheet}</style><div id=d>a <p class="x pad sm:on">b</p></div>'


@pytest.mark.parametrize(
    "sheet",
    [
        ".pad{display:none}",
        "<!-- /* note */ h1, P.pad { DISPLAY: none !important } -->",
        "#d > p{font-size:0}",
        "div .x.pad{visibility:hidden}",
        "p{color:#fff}",
        "[class~=pad]{opacity:0}",
        ".x{max-height:0} .pad{overflow:hidden}",
        "div{background:#ccc} .pad{color:#ccc}",
        "#d .pad{display:none} .pad{display:block}",
        "@import 'a.css'; @font-face{font-family:a} @media screen{.pad{display:none}}",
        ".pad{display:none} @media print{.pad{display:block}}",
        ".pad{display:none} @media (max-width:600px){.other{display:block}}",
        ".pad{display:none} .pad::before{display:block}",
        "".join(f".c{n}{{margin:0;color:red}}" for n in range(3000)) + ".pad{display:none}",
    ],
    ids=lambda sheet: sheet[-40:],
)
def test_a_sheets_unconditional_rules_hide_text(sheet):
    assert read_html(styled(sheet)) == ("a", "b")


@pytest.mark.parametrize(
    "sheet",
    [
        "@media (max-width:600px){.pad{display:none}}",
        "@media print{.pad{display:none}}",
        ".pad{display:none} @media (max-width:600px){.pad{display:block!important}}",
        r".pad{display:none} @media (max-width:600px){.sm\:on{display:block!important}}",
        ".pad{max-height:0;overflow:hidden} @media (min-width:1px){*[class~=x]{max-height:none}}",
        ".pad{display:none} .x{display:block}",
        ".pad:hover{display:none}",
        ".pad::after{display:none}",
        "td .pad, span.pad, body > .pad, h1 + .pad, .PAD{display:none}",
        "/* .pad{display:none} */",
        "div{background:#003;color:#fff} .pad{color:#fff}",
        ".pad{color:#fff;background-image:url(a.png)}",
        ".pad{display:none}" + "b{color:red}" * 20_000 + ".x{display:block}",
    ],
    ids=lambda sheet: sheet[-40:],
)
def test_other_rules_leave_it_shown(sheet):
    assert seen(styled(sheet)) == ["a", "b"]


def test_a_media_query_may_show_what_an_attribute_hides():
    sheet = "<style>@media (max-width:600px){.phone{display:block!important}}</style>"

    assert seen(f'{sheet}<p class=phone style="display:none">shown</p>') == ["shown"]


def test_a_sheet_for_some_screens_hides_nothing():
    assert seen('<style media="(max-width:9px)">p{display:none}</style><p>shown') == ["shown"]


def test_the_spacers_after_a_preview_line_are_not_hidden_text():
    assert read_html("<p hidden>Sale" + "&zwnj;&nbsp;&#8199;&shy;\n" * 300 + "</p>a") == (
        "a",
        "Sale",
    )


@pytest.mark.parametrize(
    "filler",
    [
        "<style>" + "p { margin: 0 auto }\n" * 40_000 + "</style>",
        "<script>" + "if (a < b) c();\n" * 50_000 + "</script>",
        "<!--[if mso]>" + "<w:Option a='b'/>" * 9000 + "<![endif]-->",
        '<img src="data:image/png;base64,' + "AAAA" * 800_000 + '">',
        '<svg><path d="' + "M 1 2 " * 200_000 + '"/></svg>',
        '<p style="margin: 0 0 0 0; padding: 0 0 0 0; font: 1em a, b, c"></p>' * 1500,
        "<table>" + "<tr><td>&nbsp;</td></tr>" * 3000 + "</table>",
        " \n" * 400_000,
    ],
    ids=["sheet", "script", "comment", "picture", "drawing", "styles", "spacers", "white space"],
)
def test_what_is_not_text_uses_up_no_limit(filler):
    assert seen(f"<p>first</p>{filler}<p>last &amp; least</p>") == ["first", "last", "&", "least"]


def test_colours_are_still_judged_in_a_long_page():
    page = "<p><b>word</b></p>" * 800 + "<font color=white>unseen</font>"

    assert read_html(page)[1] == "unseen"
