"""The page on a trained model, delivering to a next hop that records what it gets."""

import shutil
import time

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.learning.trainer import Trainer
from nbmilter.operations.deletions import UNDO_SECONDS
from nbmilter.smtp.delivery import deliverer
from nbmilter.store.audit import AuditLog
from nbmilter.store.sql.opening import open_database
from nbmilter.web import accounts
from nbmilter.web.site import WebServices
from tests.servers.daemon import merged
from tests.web.support import ALICE, BOB, PASSWORD, PageServer, Visitor


class Page:
    def __init__(self, settings):
        self.settings = settings
        self.database = open_database(settings)
        self.trainer = Trainer(settings, self.database)
        self.accounts = accounts.Accounts(self.database)
        self.server = PageServer(settings, self.database, deliverer(settings))

    def visitor(self, **headers):
        return Visitor(self.server.port, **headers)

    def operator(self, **headers):
        visitor = self.visitor(**headers)
        assert visitor.log_in().status == 200
        return visitor

    def end_undo(self):
        """Do now what the page does once the time for undoing the deletes so far is over."""
        site = WebServices(self.settings, self.database, deliverer(self.settings))
        site.deletions.purge(time.time() + UNDO_SECONDS)

    def audited(self):
        """The audit log, oldest first and without logins."""
        entries = reversed(AuditLog(self.database).find())
        return [(it.actor, it.action, it.target) for it in entries if it.action != "login"]


@pytest.fixture
def start_page(tmp_path, next_hop, request, monkeypatch):
    """The integration tests pay for real hashing; here it would take most of the time."""
    monkeypatch.setattr(accounts, "_SCRYPT_COST", (16, 1, 1))
    (tmp_path / "mailboxes").write_text(f"{ALICE}\n{BOB}\nsales@example.test {ALICE}\n")
    pages = []

    def start(locked=False, trained=False, **changes):
        state = tmp_path / f"state{len(pages)}"
        if trained:
            shutil.copytree(request.getfixturevalue("trained_state"), state)
        document = {
            "state_dir": str(state),
            "smtp": {"next_hop": next_hop.address},
            "policy": {"quarantine_at": 10},
            "web": {"listen": "127.0.0.1:10080"},
            "digest": {"mailboxes_file": str(tmp_path / "mailboxes")},
        }
        pages.append(Page(settings_from(merged(document, changes))))
        if not locked:
            pages[-1].accounts.set_password("admin", PASSWORD)
        return pages[-1]

    yield start
    for page in pages:
        page.server.stop()
        page.database.close()
    for index in tmp_path.glob("state*/index-*"):
        index.unlink()


@pytest.fixture
def page(start_page):
    return start_page()


@pytest.fixture
def page_on_each_database(start_page, database_url):
    return start_page(database=database_url)
