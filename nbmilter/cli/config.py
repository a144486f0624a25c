"""`config show`."""

import re
from itertools import groupby
from typing import Any
from urllib.parse import unquote

import click
import msgspec
import yaml

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_result

_HIDDEN = "***"
_URL_PARAMETER = re.compile(r"[?&]([^?&=]*)=((?:(?!&[\w%]+=).)*)", re.DOTALL)
_SECRET_PARAMETER = re.compile(r"password|secret|scram_", re.IGNORECASE)
# Up to the last @, as people leave reserved characters in a password unescaped.
_URL_PASSWORD = re.compile(r"://[^:]*:(.*)@", re.DOTALL)


@click.group()
def config() -> None:
    """Show the settings in force."""


@config.command()
@json_option
@click.pass_obj
def show(context: Context, as_json: bool) -> None:
    """Print every setting as the daemon would read it now, defaults included.

    Passwords in URLs are hidden, and so are the arguments of commands, which may hold some.
    """
    document = without_secrets(msgspec.to_builtins(context.settings, enc_hook=str))
    origin = f"# From {context.config}" if context.config else "# No settings file: the defaults"
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    write_result(as_json, document, origin, *text.splitlines())


def without_secrets(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: without_secrets(it, name) for name, it in value.items()}
    if isinstance(value, list | tuple):
        if key.endswith("_command") and len(value) > 1:
            return [value[0], _HIDDEN]
        return [without_secrets(it) for it in value]
    if isinstance(value, str) and (key == "database" or key.endswith("_url")):
        return _without_passwords(value)
    return value


def _without_passwords(url: str) -> str:
    spans = [it.span(1) for it in _URL_PASSWORD.finditer(url)]
    spans += [
        it.span(2)
        for it in _URL_PARAMETER.finditer(url)
        if _SECRET_PARAMETER.search(unquote(it[1]))
    ]
    runs = groupby(range(len(url)), lambda at: any(start <= at < end for start, end in spans))
    return "".join(_HIDDEN if secret else "".join(url[at] for at in run) for secret, run in runs)
