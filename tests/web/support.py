"""The page in a thread of the test, a plain HTTP visitor, and held mail to look at."""

import socket
import threading
import time
from dataclasses import dataclass
from email import message_from_bytes
from email.policy import default
from http.client import HTTPConnection, HTTPMessage
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from selectolax.lexbor import LexborHTMLParser

from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.extract import extract_message
from nbmilter.mail.ids import new_id
from nbmilter.records import Envelope
from nbmilter.store.held import Held, HeldStore
from nbmilter.text import caption
from nbmilter.web.server import serve
from tests import samples

PASSWORD = "correct horse battery"
ALICE, BOB = "alice@example.test", "bob@example.test"
MARKUP = """<script>alert(1)</script><img src=x onerror=alert(2)>"'{{7*7}}"""


def hold(database, message, recipients=(ALICE,), score=12.0, age=1, sender=samples.SENDER):
    """Put a message in the quarantine as if it had come `age` seconds ago, and return its id."""
    at, extract = time.time() - age, extract_message(message)
    captions = caption(extract.sender), caption(extract.subject)
    held = Held(new_id(at), at, sender, *captions, score, 0.99, len(message), "192.0.2.7")
    held.recipients = list(recipients)
    sender_path, *paths = (envelope_path(f"<{it}>".encode()) for it in (sender, *recipients))
    HeldStore(database).add(held, Envelope(sender_path, paths), message)
    return held.id


def message_full_of_markup():
    quoted = MARKUP.replace('"', '\\"')
    return samples.message(
        f"--b\r\nContent-Type: text/plain\r\n\r\n{MARKUP}\r\n"
        '--b\r\nContent-Type: text/html\r\n\r\n<img src="http://tracker.example/a.gif">'
        "<script>alert(3)</script>\r\n"
        f'--b\r\nContent-Type: application/pdf\r\nContent-Disposition: attachment; filename="'
        '<svg onload=alert(4)>.pdf"\r\n\r\nx\r\n--b--\r\n',
        subject=MARKUP,
        author=f'"{quoted}" <x@example.net>',
        headers=b"Content-Type: multipart/mixed; boundary=b\r\n",
    )


def bodies_of(digest):
    """Return a digest's text and its HTML."""
    message = message_from_bytes(digest, policy=default)
    return [message.get_body([kind]).get_content() for kind in ("plain", "html")]


def link_in(digest):
    return LexborHTMLParser(bodies_of(digest)[1]).css_first("a").attributes["href"]


class PageServer:
    def __init__(self, settings, database, deliver):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._stop = threading.Event()
        arguments = (settings, database, deliver, self._listener, self._stop)
        self._thread = threading.Thread(target=serve, args=arguments, daemon=True)
        self._thread.start()

    def stop(self):
        self._stop.set()
        self._thread.join()
        self._listener.close()


@dataclass
class Answer:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def html(self):
        return self.body.decode()

    @property
    def text(self):
        return " ".join(LexborHTMLParser(self.html).body.text().split())

    def select(self, selector):
        return LexborHTMLParser(self.html).css(selector)

    def texts(self, selector):
        return [" ".join(node.text().split()) for node in self.select(selector)]

    def fields(self, form="main form"):
        """Return the hidden fields of the first form that the selector finds."""
        inputs = self.select(form)[0].css("input[type=hidden]")
        return [(it.attributes["name"], it.attributes["value"] or "") for it in inputs]


class Visitor:
    """Keeps cookies, follows redirects unless told not to, and sends the form token."""

    def __init__(self, port, **headers):
        self.port, self.headers = port, headers
        self.cookies = SimpleCookie()
        self.csrf = ""

    def log_in(self, password=PASSWORD, **fields):
        answer = self.post("/login", password=password, **fields)
        self.csrf = "".join(it.attributes["value"] for it in answer.select("[name=csrf]")[:1])
        return answer

    def get(self, path, follow=True, **query):
        return self.request("GET", f"{path}?{urlencode(query)}" if query else path, None, follow)

    def post(self, path, pairs=(), follow=True, **fields):
        form = urlencode([*pairs, *{"csrf": self.csrf, **fields}.items()], doseq=True)
        return self.request("POST", path, form, follow)

    def submit(self, shown, form="main form[method=post]", **fields):
        """Send a form of a page that was shown, as a browser would."""
        return self.post(shown.select(form)[0].attributes["action"], shown.fields(form), **fields)

    def request(self, method, path, body=None, follow=True):
        cookies = "; ".join(f"{name}={it.value}" for name, it in self.cookies.items() if it.value)
        headers = {"Cookie": cookies, "Content-Type": "application/x-www-form-urlencoded"}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers | self.headers)
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        finally:
            connection.close()
        for cookie in answer.headers.get_all("Set-Cookie", ()):
            self.cookies.load(cookie)
        return self.get(answer.headers["Location"]) if follow and answer.status == 303 else answer
