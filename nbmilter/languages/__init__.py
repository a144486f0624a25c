"""The languages that recipients are addressed in. Each but English has a gettext catalog here."""

from datetime import datetime
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from io import BytesIO

from babel.dates import format_datetime
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.numbers import format_decimal


class Language:
    """Words, numbers and times in one language. What it returns is plain text."""

    def __init__(self, code: str, catalog: NullTranslations) -> None:
        self.code = code
        self._catalog = catalog

    def gettext(self, text: str, /, **values: object) -> str:
        return self._catalog.gettext(text) % values

    def ngettext(self, one: str, many: str, count: float, /, **values: object) -> str:
        """The texts get the count as `num`. A fraction is a plural."""
        text = self._catalog.ngettext(one, many, int(count) if count % 1 == 0 else 2)
        return text % {"num": self.number(count), **values}

    def number(self, number: float) -> str:
        return format_decimal(number, locale=self.code)

    def moment(self, at: float) -> str:
        """Write a time in the host's zone, with the year unless it is this one."""
        then, _ = datetime.fromtimestamp(at), self.gettext
        pattern = _("d MMM HH:mm") if then.year == datetime.now().year else _("d MMM y HH:mm")
        return format_datetime(then, pattern, locale=self.code)

    def template_globals(self) -> dict[str, object]:
        return {"language": self, "_": self.gettext, "ngettext": self.ngettext}


ENGLISH = Language("en", NullTranslations())


@cache
def language_named(code: str) -> Language:
    if code == ENGLISH.code:
        return ENGLISH
    # Compiling takes milliseconds, and spares every kind of installation a build step.
    compiled = BytesIO()
    with files(__name__).joinpath(f"{code}.po").open("rb") as source:
        write_mo(compiled, read_po(source))
    return Language(code, GNUTranslations(BytesIO(compiled.getvalue())))


def zone_at(at: float) -> str:
    """Name the host's time zone, as in "CET, UTC+01:00"."""
    then = datetime.fromtimestamp(at).astimezone()
    name, offset = then.tzname() or "", f"UTC{then.isoformat()[-6:]}"
    if name == "UTC":
        return name
    return f"{name}, {offset}" if name.isalpha() else offset
