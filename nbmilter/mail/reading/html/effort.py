"""A bound on the work spent on styles. It counts steps, so that a message always reads the same."""


class OutOfEffortError(Exception):
    """The steps are used up."""


class Effort:
    """A number of steps, each about a microsecond of work."""

    def __init__(self, steps: int) -> None:
        self._steps_left = steps

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise OutOfEffortError
