"""Kinds of argument that several commands take."""

import re
import time
from datetime import datetime

import click

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class _Moment(click.ParamType[float]):
    name = "time"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", value):
            return time.time() - float(ago[1]) * _UNIT_SECONDS[ago[2]]
        try:
            return datetime.fromisoformat(value).timestamp()
        except ValueError:
            self.fail(f"expected 2027-01-31, 2027-01-31T14:00, 90m, 12h or 7d, got {value!r}")


MOMENT = _Moment()
