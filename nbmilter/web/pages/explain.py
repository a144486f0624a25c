"""Paste a message and see why it scores as it does. Nothing is stored or taught."""

from aiohttp import web

from nbmilter.config.doors import DEFAULT_MAX_MESSAGE_BYTES
from nbmilter.mail.wire import to_crlf
from nbmilter.web.reading import read
from nbmilter.web.visit import Route, Visit


def show_form(visit: Visit, status: int = 200, problem: str = "") -> web.Response:
    return visit.render("explain.html", status, judgement=None, problem=problem)


def explain(visit: Visit) -> web.Response:
    upload = visit.fields.get("file")
    if isinstance(upload, web.FileField):
        with upload.file as file:
            message = file.read()
    else:
        message = visit.raw("message").lstrip().encode(errors="replace")
    if not message:
        return show_form(visit, 400, "Paste a message or choose a file first.")
    filter = visit.site.current_filter()
    judgement = filter.judge(to_crlf(message))
    reading = read(judgement.extract, filter)
    return visit.render("explain.html", judgement=judgement, reading=reading, problem="")


ROUTES = [
    Route("GET", "/explain", show_form),
    Route("POST", "/explain", explain, largest_form=DEFAULT_MAX_MESSAGE_BYTES),
]
