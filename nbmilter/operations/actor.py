"""Who carries out an operation."""

import time
from typing import NamedTuple

from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.audit import AuditLog


class Actor(NamedTuple):
    """An operator, by command or on the page, or a recipient who followed a digest's link."""

    audit: AuditLog
    name: str
    client: str
    is_recipient: bool = False

    def record(self, action: str, target: str = "", detail: str = "") -> None:
        self.audit.record(self.name, self.client, action, target, detail)

    def vote(self, label: Label, source: str) -> Vote:
        if self.is_recipient:
            return Vote(label, self.name, "digest", VoteRank.CORRECTION, time.time(), capped=True)
        return Vote(label, self.name, source, VoteRank.OPERATOR, time.time())
