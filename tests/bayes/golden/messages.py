"""Messages that between them reach every token group and every way of reading text."""

import base64
import quopri

from tests.samples import UNSEEN, ham, message, spam

_HTML = b"Content-Type: text/html; charset=utf-8\r\n"
_CALENDAR = b"Content-Type: text/calendar\r\n"
_PITCH = "Claim your FREE luxury watches today, only $19.99! 100% guaranteed."
_LANGUAGES = {
    "german": ("iso-8859-1", "Grüße aus München: die Rechnungen für März sind überfällig."),
    "russian": ("koi8-r", "Здравствуйте! Предлагаем выгодные кредиты без проверки."),
    "chinese": ("gb2312", "您好，本公司长期代开各类发票，价格优惠。"),
    "japanese": ("iso-2022-jp", "来週の会議の資料をお送りします。"),
    "korean": ("euc-kr", "무료 대출 상담을 지금 신청하세요"),
    "thai": ("utf-8", "สวัสดีครับ ขอนัดประชุมวันพรุ่งนี้"),
    "disguised": ("utf-8", "Cheap v\u200biаgrа and ＣＡＳＩＮＯ 𝐛𝐨𝐧𝐮𝐬 at our café"),
}
_HEADERS = {
    "list": b"List-Id: <users.lists.example.org>\r\nPrecedence: bulk\r\n"
    b"List-Unsubscribe: <https://lists.example.org/u/a1b2c3d4e5f6a7b8c9d0>\r\n",
    "reply": b"In-Reply-To: <20070101.4711@example.org>\r\nReferences: <1@a.example>\r\n"
    b"Message-ID: <AbC123.xyz@mail.example.net>\r\nUser-Agent: Mutt/2.2.12\r\n",
    "signed": b"DKIM-Signature: v=1; d=example.net; s=one; b=AAAA\r\n"
    b"Authentication-Results: mx.example.org; dkim=pass header.d=example.net; spf=fail\r\n",
    "stamped": b"X-Spam-Flag: YES\r\nReceived: from a.example\r\nCc: bob@example.org\r\n",
    "raw-8bit": b"Organization: B\xfcro Nord\r\nContent-Type: text/plain; charset=iso-8859-1\r\n",
}
_PAGES = {
    "page": f"<h1>Offer</h1><p>{_PITCH}</p><a href='https://shop.offers.example/a?b=1'>Order</a>",
    "split-words": "<p>Lot<b></b>tery win<!-- x -->nings</p><table><td>one<td>two</table>",
    "preview": f"<div style='display:none'>Last chance</div><p>{_PITCH}</p>",
    "sheet": f"<style>.a{{display:none}}</style><p class=a>agenda minutes</p><p>{_PITCH}</p>",
    "links": "<a href='//scan.example/?u=https%3A%2F%2Fbücher.example'>www.bank.example</a>",
    "padded": f"<p>{_PITCH}</p><span style='font-size:0'>{'agenda minutes budget ' * 30}</span>",
}


def _multipart(kind, *parts):
    body = b"".join(b"--=_b1\r\n%b\r\n" % part for part in parts) + b"--=_b1--\r\n"
    return message(body, headers=b'Content-Type: multipart/%b; boundary="=_b1"\r\n' % kind)


def _encoded(encoding, body):
    headers = b"Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: %b\r\n"
    return message(body.replace(b"\n", b"\r\n"), headers=headers % encoding)


def _in_charset(charset, text):
    subject = f"=?{charset}?B?{base64.b64encode(text[:8].encode(charset)).decode()}?="
    headers = f"Content-Type: text/plain; charset={charset}\r\n".encode()
    return message(text.encode(charset) + b"\r\n", subject=subject, headers=headers)


_NOTE = b"Content-Type: text/plain\r\n\r\nThe draft report is attached."
_ARCHIVE = b'Content-Type: application/zip; name="invoice.pdf.zip"\r\n\r\nUEsDBAo='

MESSAGES = {
    **{f"ham-{number}": ham(UNSEEN + number) for number in range(5)},
    **{f"spam-{number}": spam(UNSEEN + number) for number in range(5)},
    **{name: _in_charset(*spelled) for name, spelled in _LANGUAGES.items()},
    **{name: message(_PITCH, headers=headers) for name, headers in _HEADERS.items()},
    **{name: message(page, headers=_HTML) for name, page in _PAGES.items()},
    "empty": b"",
    "dates": message("Meet on Monday 3rd of March 2004, code a1b2c3d4e5f6g7.", subject="[SPAM] Hi"),
    "long": message(
        " ".join(f"word{chr(97 + n % 26)}{chr(97 + n // 26 % 26)}" for n in range(900))
    ),
    "base64": _encoded(b"base64", base64.encodebytes(_PITCH.encode())),
    "quoted-printable": _encoded(
        b"quoted-printable", quopri.encodestring(f"é {_PITCH}\n".encode())
    ),
    "alternative": _multipart(b"alternative", _NOTE, _HTML + b"\r\n" + _PAGES["page"].encode()),
    "attachment": _multipart(b"mixed", _NOTE, _ARCHIVE),
    "forward": _multipart(b"mixed", _NOTE, b"Content-Type: message/rfc822\r\n\r\n" + spam(UNSEEN)),
    "invitation": message("BEGIN:VEVENT\r\nSUMMARY:Your re\r\n fund", headers=_CALENDAR),
    "unlabelled": message(_LANGUAGES["russian"][1].encode("cp1251")),
    "no-boundary": message(_PITCH, headers=b"Content-Type: multipart/mixed; boundary=lost\r\n"),
}
