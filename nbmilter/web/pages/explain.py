"""Paste a message and see why it scores as it does. Nothing is stored or taught."""

from io import BytesIO
from typing import BinaryIO, cast

from aiohttp import web

from nbmilter.config.doors import DEFAULT_MAX_MESSAGE_BYTES
from nbmilter.errors import InputError
from nbmilter.mail.enclosed.wrappers import original_of
from nbmilter.mail.files.formats import split_file
from nbmilter.operations.explanation import envelope_to
from nbmilter.operations.reasons import present_reasons
from nbmilter.web.reading import read_for
from nbmilter.web.request import Access, PageRequest, Route


def show_form(request: PageRequest, status: int = 200, problem: str = "") -> web.Response:
    return request.render("explain.html", status, judgement=None, problem=problem)


def explain(request: PageRequest) -> web.Response:
    recipient = request.text("recipient").strip("<>") or None
    try:
        envelope = envelope_to(recipient)
        if recipient and not request.domains.covers(recipient):
            raise InputError(f"{recipient} is not in your domains")
        message, has_more = _first_message(request)
    except InputError as error:
        return show_form(request, 400, f"Nothing was explained: {error}.")
    filter = request.site.current_filter()
    judgement = filter.judge(message, envelope)
    return request.render(
        "explain.html",
        judgement=judgement,
        recipient=recipient,
        has_more=has_more,
        reading=read_for(request, judgement.extract, message),
        reasons=present_reasons(filter, judgement, recipient),
        problem="",
    )


def _first_message(request: PageRequest) -> tuple[bytes, bool]:
    """Read the upload, or else the pasted text, as `check` reads a file."""
    upload = request.fields.get("file")
    if isinstance(upload, web.FileField):
        name, file = "the file", cast(BinaryIO, upload.file)
    else:
        name, file = "the text", BytesIO(request.raw("message").lstrip().encode(errors="replace"))
    with file:
        messages = split_file(name, file)
        if not (first := next(messages, None)):
            raise InputError("paste a message or choose a file first")
        return original_of(first[1]), next(messages, None) is not None


ROUTES = [
    Route("GET", "/explain", show_form, Access.ANY_OPERATOR),
    Route("POST", "/explain", explain, Access.ANY_OPERATOR, DEFAULT_MAX_MESSAGE_BYTES),
]
