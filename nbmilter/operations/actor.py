"""Who carries out an operation."""

import time
from typing import NamedTuple

from nbmilter.errors import InputError
from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.audit import AuditLog


class Actor(NamedTuple):
    """An operator, by command or on the page, or a recipient who followed a digest's link."""

    audit: AuditLog
    name: str
    client: str
    is_recipient: bool = False
    may_teach: bool = True
    """All domains share the model, so an operator of only some of them does not teach it."""

    def record(self, action: str, target: str = "", detail: str = "") -> None:
        self.audit.record(self.name, self.client, action, target, detail)

    def require_teaching(self) -> None:
        if not self.may_teach:
            raise InputError("All domains share the model, so only the site's operators change it.")

    def vote(self, label: Label, source: str) -> Vote | None:
        """Return what a release or a deletion teaches along the way, if anything."""
        return self.required_vote(label, source) if self.may_teach else None

    def required_vote(self, label: Label, source: str) -> Vote:
        self.require_teaching()
        if self.is_recipient:
            return Vote(label, self.name, "digest", VoteRank.CORRECTION, time.time(), capped=True)
        return Vote(label, self.name, source, VoteRank.OPERATOR, time.time())
