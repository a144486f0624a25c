"""Paste a message and see why it scores as it does. Nothing is stored or taught."""

from aiohttp import web

from nbmilter.config.doors import DEFAULT_MAX_MESSAGE_BYTES
from nbmilter.mail.wire import to_crlf
from nbmilter.web.reading import read
from nbmilter.web.request import PageRequest, Route


def show_form(request: PageRequest, status: int = 200, problem: str = "") -> web.Response:
    return request.render("explain.html", status, judgement=None, problem=problem)


def explain(request: PageRequest) -> web.Response:
    upload = request.fields.get("file")
    if isinstance(upload, web.FileField):
        with upload.file as file:
            message = file.read()
    else:
        message = request.raw("message").lstrip().encode(errors="replace")
    if not message:
        return show_form(request, 400, "Paste a message or choose a file first.")
    filter = request.site.current_filter()
    message = to_crlf(message)
    judgement = filter.judge(message)
    reading = read(judgement.extract, filter, message)
    return request.render("explain.html", judgement=judgement, reading=reading, problem="")


ROUTES = [
    Route("GET", "/explain", show_form),
    Route("POST", "/explain", explain, largest_form=DEFAULT_MAX_MESSAGE_BYTES),
]
