"""What the commands share, each part made on first use."""

import getpass
import os
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nbmilter.errors import LockedError

if TYPE_CHECKING:
    from nbmilter.config.settings import Settings
    from nbmilter.filtering.filter import Filter
    from nbmilter.learning.trainer import Trainer
    from nbmilter.operations.actor import Actor
    from nbmilter.records import Label, Vote
    from nbmilter.store.sql.database import Database


class Context:
    """The settings, stores and identity that a command runs with."""

    def __init__(self, config: Path | None = None, state_dir: Path | None = None) -> None:
        self.given_config = config
        self.given_state_dir = state_dir

    @cached_property
    def config(self) -> Path | None:
        from nbmilter.config.loading import find_config

        return find_config(self.given_config)

    def load_settings(self) -> "Settings":
        from nbmilter.config.loading import load_settings

        return load_settings(self.config, self.given_state_dir)

    @cached_property
    def settings(self) -> "Settings":
        return self.load_settings()

    @cached_property
    def database(self) -> "Database":
        from nbmilter.store.sql.opening import open_database

        return open_database(self.settings)

    @cached_property
    def trainer(self) -> "Trainer":
        """A trainer whose index has caught up with the ledger."""
        from nbmilter.cli.output import with_progress
        from nbmilter.learning.trainer import Trainer

        trainer = Trainer(self.settings, self.database, self.cores)
        trainer.indexer.watch = lambda tokens, total: with_progress(tokens, "Weighing", total)
        try:
            trainer.catch_up()
        except LockedError as error:  # Reading needs no lock, and a write will fail by itself.
            print(f"Warning: {error}", file=sys.stderr)
        return trainer

    @cached_property
    def filter(self) -> "Filter":
        return self.current_filter(verify=False)

    def current_filter(self, *, verify: bool) -> "Filter":
        """Return a filter whose index, memories and sender lists are current."""
        from nbmilter.filtering.filter import Filter
        from nbmilter.memories.correspondence import refresh_correspondence
        from nbmilter.memories.sender_rules import refresh_snapshot
        from nbmilter.store.sender_rules import SenderRuleStore

        self.refresh_memories()
        refresh_snapshot(SenderRuleStore(self.database), self.settings.state_dir)
        refresh_correspondence(self.settings, self.database)
        return Filter(self.settings.verifying() if verify else self.settings)

    def refresh_memories(self) -> None:
        from nbmilter.memories.refresh import refresh_memories

        refresh_memories(self.settings, self.database, self.trainer.model)

    @property
    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    @cached_property
    def actor(self) -> "Actor":
        from nbmilter.operations.actor import Actor
        from nbmilter.store.audit import COMMAND_LINE, AuditLog

        try:
            name = os.environ.get("SUDO_USER") or getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            name = f"uid{os.getuid()}"
        return Actor(AuditLog(self.database), name, COMMAND_LINE)

    def record(self, action: str, target: str = "", detail: str = "") -> None:
        self.actor.record(action, target, detail)

    def vote(self, label: "Label", source: str, user: str | None = None) -> "Vote":
        return self.actor._replace(name=user or self.actor.name).required_vote(label, source)
