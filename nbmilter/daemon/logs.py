"""The daemon's log: one line an event on standard error, plain or JSON.

A record whose message is a dict is written as its fields.
"""

import logging
import os
import time

import msgspec

from nbmilter.text import printable

_LEVEL_PREFIXES = {logging.INFO: "", logging.WARNING: "warning: "}


class _Plain(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._journal_adds_time = "JOURNAL_STREAM" in os.environ

    def format(self, record: logging.LogRecord) -> str:
        if isinstance(record.msg, dict):
            text = " ".join([f"{k}={_quoted(v)}" for k, v in record.msg.items() if v != ""])
        else:
            text = _LEVEL_PREFIXES.get(record.levelno, "error: ") + printable(record.getMessage())
        if record.exc_info:
            lines = self.formatException(record.exc_info).splitlines()
            text += "".join(f"\n  {printable(line)}" for line in lines)
        return text if self._journal_adds_time else f"{_timestamp(record)} {text}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = record.msg if isinstance(record.msg, dict) else {"message": record.getMessage()}
        line = {"time": _timestamp(record), "level": record.levelname.lower(), **fields}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        for key in line.keys() & {"message", "traceback"}:
            line[key] = line[key].encode(errors="replace").decode()
        return msgspec.json.encode(line).decode()


def _quoted(value: object) -> object:
    """An address can hold spaces, and must not pass for further fields."""
    if type(value) is str and (" " in value or '"' in value):
        return msgspec.json.encode(value).decode()
    return value


def _timestamp(record: logging.LogRecord) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))


def configure_logging(format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if format == "json" else _Plain())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("nbmilter").setLevel(logging.INFO)
    # aiosmtpd warns of every stranger's typing error.
    logging.getLogger("mail.log").setLevel(logging.ERROR)
    # The logging manual's own way to skip looking up what we never print.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
