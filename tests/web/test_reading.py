from tests import samples
from tests.web.support import hold


def test_a_held_page_keeps_its_subject_and_its_layout(page):
    markup = "<p>Rech&shy;nung&lrm;</p><table><tr><td>Tea<td>3<tr><td>Jam<td>4</table>"
    html = b"Content-Type: text/html\r\n"
    id = hold(page.database, samples.message(markup, subject="[Bulk order] Invoice", headers=html))

    shown = page.operator().get(f"/held/{id}")

    assert shown.select(".text")[0].text() == "Rechnung\n\nTea | 3\nJam | 4"
    assert shown.texts("h1") == ["[Bulk order] Invoice"]
