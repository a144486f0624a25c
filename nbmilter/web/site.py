"""What all requests share. Every part blocks, and is safe to use from several threads."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from nbmilter.config.settings import Settings
from nbmilter.filtering.filter import Filter
from nbmilter.learning.trainer import Trainer
from nbmilter.operations.deletions import Deletions
from nbmilter.quarantine.release import Deliver, Quarantine
from nbmilter.store.audit import AuditLog
from nbmilter.store.held import HeldStore
from nbmilter.store.history import HistoryStore
from nbmilter.store.sql.database import Database
from nbmilter.web.accounts import Accounts
from nbmilter.web.rendering import make_templates


class WebServices:
    """The stores and services that the pages use."""

    def __init__(self, settings: Settings, database: Database, deliver: Deliver) -> None:
        self.settings = settings
        self.trainer = Trainer(settings, database)
        self.database = database
        self.quarantine = Quarantine(settings, HeldStore(database), self.trainer, deliver)
        self.deletions = Deletions(settings, database, self.quarantine)
        self.deliver = deliver
        self.errands = ThreadPoolExecutor(1, "errand")
        """Does what a page must not wait for."""
        self.history = HistoryStore(self.database)
        self.audit = AuditLog(self.database)
        self.accounts = Accounts(self.database)
        self.templates = make_templates()

    @cached_property
    def _filter(self) -> Filter:
        return Filter(self.settings)

    def current_filter(self) -> Filter:
        """Return a filter that has seen whatever the previous request taught or listed."""
        self._filter.look_again()
        return self._filter
