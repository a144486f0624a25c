"""One request, as a page sees it: checked fields in, a rendered page or a redirect out."""

import math
import re
import secrets
import time
from collections.abc import Callable, Collection, Mapping
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from aiohttp import web

from nbmilter.errors import InputError
from nbmilter.languages import ENGLISH, language_named
from nbmilter.operations.actor import Actor
from nbmilter.quarantine.digests.links import LINK_PATH
from nbmilter.store.domains import WHOLE_SITE
from nbmilter.store.web.secret import signing_key
from nbmilter.text import printable
from nbmilter.web.accounts import form_token
from nbmilter.web.notices import Notice, seal, unseal
from nbmilter.web.proxy import client_of, is_https
from nbmilter.web.site import WebServices

if TYPE_CHECKING:
    from multidict import MultiMapping

SESSION_COOKIE = "nbmilter_session"
PERIODS = {"1h": 3600, "24h": 86_400, "7d": 604_800, "30d": 2_592_000}
_NOTICE_COOKIE = "nbmilter_notice"
_NOTICE_SECONDS = 60
_LONGEST_FIELD = 500
_LARGEST_NUMBER = 1e11  # Larger timestamps cannot be formatted as dates.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")

Choice = TypeVar("Choice", bound=str)


class NotFoundError(InputError):
    """What the address names is gone, or is not this visitor's to see."""


class PageRequest:
    """One HTTP request, and who has been admitted for it."""

    def __init__(self, site: WebServices, http: web.Request) -> None:
        self.site = site
        self.http = http
        self.client = client_of(http, site.settings.web)
        self.session = http.cookies.get(SESSION_COOKIE, "")
        self.fields: MultiMapping[Any] = http.query
        """The query of a GET, or the form of a POST."""
        self.operator: str | None = None
        self.domains = WHOLE_SITE
        """Those that the operator is limited to."""
        self.reader: str | None = None
        """The recipient whose digest link this is."""
        self.mailboxes: list[str] = []
        """What that link opens."""
        self.language = ENGLISH
        self.page_id = secrets.token_hex(16)
        """Names this showing of a page, in its forms."""
        self.redirected: tuple[str, tuple[Notice, ...]] | None = None
        """Where the answer sends the browser, and with which notices."""
        self._prefix = site.settings.web.path_prefix

    def speak_to(self, mailbox: str) -> None:
        self.language = language_named(self.site.settings.digest.language_of(mailbox))

    def raw(self, name: str) -> str:
        value = self.fields.get(name, "")
        return value if isinstance(value, str) else ""

    def text(self, name: str) -> str:
        if len(value := self.raw(name).strip()) > _LONGEST_FIELD:
            raise InputError(f"{name}: expected at most {_LONGEST_FIELD} characters.")
        return printable(value)

    def texts(self, name: str) -> list[str]:
        values = self.fields.getall(name, ())
        return list(dict.fromkeys(printable(it) for it in values if isinstance(it, str)))

    def number(self, name: str) -> float | None:
        if not (text := self.text(name)):
            return None
        try:
            if abs(number := float(text)) < _LARGEST_NUMBER:
                return number
        except ValueError:
            pass
        raise InputError(f"{name}: expected a number, got {text!r}.")

    def count(self, name: str) -> int | None:
        if not (text := self.text(name)):
            return None
        if not re.fullmatch(r"[1-9][0-9]{0,11}", text):
            raise InputError(f"{name}: expected a whole number from 1 up, got {text!r}.")
        return int(text)

    def choice(self, name: str, options: Collection[Choice]) -> Choice | None:
        return self.required_choice(name, options) if self.text(name) else None

    def required_choice(self, name: str, options: Collection[Choice]) -> Choice:
        text = self.text(name)
        for option in options:
            if option == text:
                return option
        raise InputError(f"{name}: expected one of {', '.join(options)}, got {text!r}.")

    def period_start(self) -> float | None:
        period = self.choice("period", PERIODS)
        return time.time() - PERIODS[period] if period else None

    def own_path(self, name: str, default: str) -> str:
        """Read a field that says where to go next, which must not be another site."""
        return path if _OWN_PATH.fullmatch(path := self.raw(name)) else default

    @property
    def path(self) -> str:
        """This page's path, as the routes name it, whether or not a proxy took off the prefix."""
        path = self.http.rel_url.raw_path
        return path.removeprefix(self._prefix) if path.startswith(f"{self._prefix}/") else path

    @property
    def home(self) -> str:
        """The path of this visitor's list of held mail."""
        return f"{LINK_PATH}/{self.http.match_info['token']}" if self.reader else "/quarantine"

    @property
    def came_from(self) -> str:
        """The page, with its search, that a form is on or that led to the question in it."""
        return self.own_path("came_from", "/") if self.http.method == "POST" else self.here()

    def here(self, **changes: object) -> str:
        return _with_query(self.path, {**self.http.query, **changes})

    def url(self, path: str, **query: object) -> str:
        return _with_query(self._prefix + path, query)

    @property
    def actor(self) -> Actor:
        name = self.reader or self.operator
        assert name, "only an admitted visitor acts"
        return Actor(
            self.site.audit,
            name,
            self.client,
            is_recipient=bool(self.reader),
            may_teach=not self.domains.is_limited,
        )

    def render(self, template: str, status: int = 200, **values: object) -> web.Response:
        # Checking the cookie needs the database, which may be why an error page is shown.
        sealed = self.http.cookies.get(_NOTICE_COOKIE) if status == 200 else None
        notices = unseal(signing_key(self.site.database), sealed) if sealed else []
        html = self.site.templates.get_template(template).render(
            {
                "request": self,
                "url": self.url,
                "settings": self.site.settings,
                "csrf": form_token(self.session) if self.operator else "",
                "notices": notices,
                **self.language.template_globals(),
                **values,
            }
        )
        body = html.encode(errors="replace")
        response = web.Response(body=body, status=status, content_type="text/html", charset="utf-8")
        if sealed:
            self.set_cookie(response, _NOTICE_COOKIE, "", 0)
        return response

    def redirect(self, path: str, *notices: Notice) -> web.Response:
        """A form that leads back to its own list returns to the same search and page."""
        if self.http.method == "POST" and self.came_from.partition("?")[0] == path:
            path = self.came_from
        self.redirected = path, notices
        response = web.Response(status=303, headers={"Location": self.url(path)})
        if notices:
            sealed = seal(signing_key(self.site.database), list(notices))
            self.set_cookie(response, _NOTICE_COOKIE, sealed, _NOTICE_SECONDS)
        return response

    def set_cookie(self, response: web.Response, name: str, value: str, seconds: float) -> None:
        response.set_cookie(
            name,
            value,
            max_age=math.ceil(seconds),
            path=f"{self._prefix}/",
            secure=is_https(self.http, self.site.settings.web),
            httponly=True,
            samesite="Lax",  # Strict would log the operator out on the way from a digest.
        )


class Access(Enum):
    """Who may use a route."""

    OPERATOR = auto()  # Of the whole site.
    ANY_OPERATOR = auto()  # A domain's too. The page shows and changes only `request.domains`.
    LINK = auto()  # The path holds a digest's token.
    ANYONE = auto()


class Route(NamedTuple):
    """A method and a path, and the page that answers them."""

    method: str
    path: str
    page: Callable[[PageRequest], web.Response]
    access: Access = Access.OPERATOR
    largest_form: int = 1 << 20


def _with_query(path: str, query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path
