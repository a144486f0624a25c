"""Made-up mail in today's sizes, which the public corpora are too old to have."""

import base64
import quopri
import random

from nbmilter.mail.wire import to_crlf

_SIGNATURES = {"ARC-Seal": 400, "DKIM-Signature": 500, "X-Microsoft-Antispam-Message-Info": 5000}
_STYLE = ".c{0}{{font-size:14px;margin:{0}px}}\n@media (max-width:600px){{.m{0}{{width:100%}}}}\n"
_ROW = """\
<table role="presentation" width="100%" cellpadding="0" style="border-collapse:collapse"><tbody><tr>
  <td align="left" style="font-size:0px;padding:10px 25px;word-break:break-word">
    <div style="font-family:Helvetica,sans-serif;font-size:16px;line-height:24px;color:#1f2933">
      {text} – <a href="https://click.example.com/ls?upn={code}" style="color:#06c">{link}</a>
    </div>
    <!--[if mso | IE]></td></tr></table><![endif]-->
    <img src="https://cdn.example.com/a.png" width="550" style="border:0;display:block">
  </td>
</tr></tbody></table>
"""
_TEXT_PART = b"--b\nContent-Type: text/%b; charset=utf-8\n"
_TEXT_PART += b"Content-Transfer-Encoding: quoted-printable\n\n%b\n"


class TodaysMail:
    """`words` is running text to quote from."""

    def __init__(self, words):
        self._words = words
        self._chance = random.Random(1)

    def newsletter(self):
        return self._message(self._chance.randrange(20, 90), b"")

    def with_attachment(self):
        content = self._chance.randbytes(self._chance.randrange(50_000, 600_000))
        head = b"--m\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
        return self._message(3, head + base64.encodebytes(content))

    def _message(self, rows, attachment):
        head = "".join(f"{name}: b={self._blob(size)}\n" for name, size in _SIGNATURES.items())
        head += f"From: news@example.com\nTo: alice@example.test\nSubject: {self._say(5)}\n"
        head += "Content-Type: multipart/mixed; boundary=m\n\n"
        head += "--m\nContent-Type: multipart/alternative; boundary=b\n\n"
        page = f"<html><head><style>{''.join(map(_STYLE.format, range(60)))}</style></head>"
        page += f'<body><div style="display:none">{self._say(10)}</div>'
        for _ in range(rows):
            code = self._chance.randbytes(100).hex()
            page += _ROW.format(text=self._say(12), link=self._say(3), code=code)
        texts = {b"plain": self._say(15 * rows), b"html": page}
        parts = [
            _TEXT_PART % (kind, quopri.encodestring(it.encode())) for kind, it in texts.items()
        ]
        return to_crlf(b"".join([head.encode(), *parts, b"--b--\n", attachment, b"--m--\n"]))

    def _say(self, count):
        start = self._chance.randrange(max(len(self._words) - count, 1))
        return " ".join(self._words[start : start + count])

    def _blob(self, size):
        return "\n\t".join(base64.encodebytes(self._chance.randbytes(size)).decode().split())
