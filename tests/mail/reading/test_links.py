import pytest

from nbmilter.bayes.fields import facts_of
from nbmilter.mail.extract import extract_message


def page(markup):
    return extract_message(f"Content-Type: text/html\n\n{markup}".encode())


@pytest.mark.parametrize(
    "address",
    [
        "https://Shop.Example.com./a",
        "//shop.example.com",
        "shop.example.com/a",
        " http:\\\\shop.example.com\\a",
        "https:shop.example.com",
        "h&#116;tp://sh&#111;p.exam\nple.com",
        "http://bank.example:x@%73hop.example.com:8080/",
        "http://ｓｈｏｐ。example.com",
    ],
)
def test_a_link_leads_where_a_browser_would_go(address):
    assert page(f'<a href="{address}">Open</a>').links == ["shop.example.com"]


@pytest.mark.parametrize(
    ("host", "spelled"),
    [
        ("BÜCHER.example", "xn--bcher-kva.example"),
        ("b%C3%BCcher.example", "xn--bcher-kva.example"),
        ("XN--bcher-kva.example", "xn--bcher-kva.example"),
        ("faß.example", "xn--fa-hia.example"),
        ("0xC0.0.2.1", "192.0.2.1"),
        ("3221225985", "192.0.2.1"),
    ],
)
def test_a_host_has_one_spelling(host, spelled):
    assert page(f'<a href="http://{host}/">Open</a>').links == [spelled]
    assert extract_message(f"\nSee http://{host}/ now".encode()).links == [spelled]


@pytest.mark.parametrize(
    "rest",
    [
        "?url=https%3A%2F%2Fmy-shop.example%2Fa&amp;data=1",
        "url?q=https://my-shop.example&amp;by=a@b.example",
        "?u=https%253A%252F%252Fmy-shop.example",
        "v2/url?u=https-3A__my-2Dshop.example_a&amp;d=1",
        "v3/__https://my-shop.example/a__;!!x$",
        "s/abc?domain=my-shop.example",
        "c/aHR0cHM6Ly9teS1zaG9wLmV4YW1wbGUvYQ",
    ],
)
def test_the_target_inside_a_wrapper_is_a_link(rest):
    wrapped = page(f'<a href="https://scan.example/{rest}">my-shop.example</a>')

    assert (wrapped.links, wrapped.pretended_links) == (["scan.example", "my-shop.example"], [])


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        (
            "See www.shop.example, or (shop.example.de/win).",
            ["www.shop.example", "shop.example.de"],
        ),
        ("Visit shop.example.com. Now", ["shop.example.com"]),
        ("Go to shop.example.com", ["shop.example.com"]),
        ("请访问http://shop.example.cn欢迎", ["shop.example.cn"]),
        ("Ask ann@mail.example.com about src/main.rs, setup.py and a.txt/b.txt", []),
    ],
)
def test_links_in_prose_need_no_scheme(text, hosts):
    assert extract_message(f"\n{text}".encode()).links == hosts


def test_what_neither_links_nor_loads_is_no_link():
    markup = """<html xmlns="http://www.w3.org/1999/xhtml"><!-- http://old.example -->
    <a href="index.html">a</a><a href="mailto:a@b.example">b</a><a href="#top">c</a>"""

    assert page(markup).links == []


def test_forms_frames_scripts_and_pictures_are_links_too():
    markup = """<meta http-equiv=refresh content="0;URL=https://a.example"><img src=//b.example/>
    <form action=https://c.example></form><iframe src=https://d.example></iframe>
    <p style="background:url('https://e.example')"><script>location="https://f.example"</script>"""

    assert sorted(page(markup).links) == [f"{name}.example" for name in "abcdef"]


def test_pictures_do_not_crowd_out_a_link():
    pictures = "".join(f"<img src=https://{n}.cdn.example/a>" for n in range(50))

    assert page(f"{pictures}<a href=https://shop.example>Open</a>").links[0] == "shop.example"


@pytest.mark.parametrize(
    ("text", "target", "pretended"),
    [
        ("https://www.bank.example/login", "evil.example", ["www.bank.example"]),
        ("Log in at <b>bank</b>.co.uk", "evil.co.uk", ["bank.co.uk"]),
        ("bank.example", "bank.example.evil.test", ["bank.example"]),
        ("www.bank.co.uk", "click.mail.bank.co.uk", []),
        ("bücher.example", "xn--bcher-kva.example", []),
        ("report.pdf", "files.example", []),
        ("ann@bank.example", "files.example", []),
    ],
)
def test_a_link_whose_text_names_another_site_is_a_clue(text, target, pretended):
    extract = page(f'<a href="https://{target}/">{text}</a>')

    assert extract.pretended_links == pretended
    assert ("link-text:another-site" in facts_of(extract, [])) == bool(pretended)
