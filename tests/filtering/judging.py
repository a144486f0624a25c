"""Judging mail with a filter that has been taught nothing."""

from nbmilter.config.loading import settings_from
from nbmilter.filtering.filter import Filter
from tests.filtering.test_policy import envelope
from tests.samples import RECIPIENT


def judge_with(state_dir, **settings):
    """Return a function from a message, and fields of its envelope, to the stamped decision."""
    filter = Filter(settings_from({"state_dir": str(state_dir), **settings}))
    return lambda raw, **fields: filter.judge(raw, envelope(RECIPIENT, **fields)).decision.stamped
