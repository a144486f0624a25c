"""Writes the sample settings file from the model: `python -m nbmilter.config.sample`."""

import textwrap
from collections.abc import Iterator
from typing import get_type_hints

import msgspec
import yaml

from nbmilter.config.settings import Settings

_PREFACE = """\
# nbmilter's settings, each with its default. A file needs only the keys that differ.
# An address is host:port or unix:/PATH. A relative path counts from this file.
"""


def sample() -> str:
    return _PREFACE + "".join(f"{line}\n" for line in _lines(Settings, ""))


def _lines(section: type[msgspec.Struct], indent: str) -> Iterator[str]:
    hints = get_type_hints(section, include_extras=True)
    for field in msgspec.structs.fields(section):
        if not indent:
            yield ""
        explanation = hints[field.name].__metadata__[-1].description
        comment = f"{indent}# "
        yield from textwrap.wrap(explanation, 96, initial_indent=comment, subsequent_indent=comment)
        if isinstance(field.default, msgspec.Struct):
            yield f"{indent}{field.name}:"
            yield from _lines(type(field.default), indent + "  ")
        elif field.name == "state_dir":
            yield "# state_dir: /var/lib/nbmilter"
        else:
            default = field.default
            if default is msgspec.NODEFAULT:
                default = field.default_factory()
            plain = msgspec.json.decode(msgspec.json.encode([default], enc_hook=str))
            value = yaml.safe_dump(plain, default_flow_style=True, width=1000).strip()[1:-1]
            yield f"{indent}{field.name}: {value}"


if __name__ == "__main__":
    print(sample(), end="")
