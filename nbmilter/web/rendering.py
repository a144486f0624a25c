"""The templates, which escape everything that is put into them, and their formats."""

import re
import time

from jinja2 import Environment, PackageLoader, StrictUndefined

from nbmilter import __version__
from nbmilter.languages import ENGLISH, zone_at
from nbmilter.text import counted, printable

_WITHIN_LINES = re.compile(r"[^\n\t]+")


def make_templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("nbmilter.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(ENGLISH.template_globals(), version=__version__)
    environment.filters.update(
        line=printable,
        lines=printable_lines,
        number="{:,}".format,
        short="{:g}".format,
        score=_score,
        percent=percent,
        moment=ENGLISH.moment,
        zone=zone_at,
        full_moment=lambda at: time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(at)),
        counted=counted,
    )
    return environment


def percent(rate: float | None) -> str:
    return "–" if rate is None else f"{100 * rate:.3g}%"


def printable_lines(text: str) -> str:
    """Keep line breaks and tabs, and show every other control, such as a right-to-left override."""
    return _WITHIN_LINES.sub(lambda found: printable(found[0]), text.replace("\r\n", "\n"))


def _score(score: float) -> str:
    return f"{round(score, 1) + 0.0:.1f}"  # Adding zero turns -0.0 into 0.0.
