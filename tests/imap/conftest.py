"""One Dovecot for these tests, in which each takes users of its own."""

import threading

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.imap.accounts import AccountList
from nbmilter.imap.connection.slots import first_sync_share
from nbmilter.imap.service import serve
from nbmilter.imap.sync import sync_accounts
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.identity import message_identity
from nbmilter.store.ledger.edit import load_lessons
from nbmilter.store.sql.opening import open_database
from tests.imap.relay import Relay
from tests.servers.daemon import merged
from tests.servers.dovecot import Dovecot
from tests.servers.dovecot_settings import PUBLIC_FOLDERS


class Learner:
    """nbmilter's side of a test, in this process."""

    def __init__(self, state_dir, database_url=None):
        self._document = {"state_dir": str(state_dir), "database": database_url}
        self.database = open_database(settings_from(self._document))
        self._stop = threading.Event()
        self._service = None
        self.configure()

    def configure(self, *accounts, ledger=None, **imap):
        imap |= {"accounts": list(accounts)} if accounts else {}
        self._document = merged(self._document, {"imap": imap, "ledger": ledger or {}})
        self.settings = settings_from(self._document)
        self.trainer = Trainer(self.settings, self.database)
        return self

    def results(self, **options):
        """Make one pass, and return each user's report or error."""
        accounts, failures = AccountList(self.settings.imap).read()
        assert not failures
        most = first_sync_share(self.settings.imap, accounts)
        results = sync_accounts(
            self.settings, self.database, self.trainer, accounts, most, **options
        )
        return {account.user: result for account, result in results}

    def sync(self, **options):
        """Make one pass that must succeed, and return the first user's report."""
        results = self.results(**options)
        assert not [it for it in results.values() if isinstance(it, Exception)]
        return results[min(results)]

    def start(self, push_socket=None):
        """Run the daemon's IMAP service."""
        arguments = self.settings, self.database, push_socket, self._stop
        self._service = threading.Thread(target=serve, args=arguments)
        self._service.start()
        return self

    def stop(self):
        self._stop.set()
        if self._service:
            self._service.join()

    def lesson(self, message):
        found = load_lessons(self.database, "identity", [message_identity(message)])
        return found[0] if found else None

    def label(self, message):
        lesson = self.lesson(message)
        return lesson and lesson.label

    @property
    def counts(self):
        """Spam and ham lessons."""
        state = self.trainer.ledger.state()
        return state.spam, state.ham


@pytest.fixture(scope="session")
def dovecot():
    server = Dovecot(conf=PUBLIC_FOLDERS, users=["plain userdb_imap_capability=IMAP4rev1"])
    server.fill("public", "INBOX", [])
    yield server.start()
    server.stop()


@pytest.fixture
def make_user(dovecot):
    users = []

    def make(*arguments):
        users.append(dovecot.new_user(*arguments))
        return users[-1]

    yield make
    for user in users:
        user.imap.shutdown()


@pytest.fixture
def relay(dovecot):
    running = Relay(dovecot.port)
    yield running
    running.close()


@pytest.fixture
def alice(make_user):
    return make_user()


@pytest.fixture
def make_learner(tmp_path):
    learners = []

    def make(database_url=None):
        learners.append(Learner(tmp_path / f"state{len(learners)}", database_url))
        return learners[-1]

    yield make
    for learner in learners:
        learner.stop()
        learner.database.close()
    for index in tmp_path.glob("state*/index-*"):
        index.unlink()  # pytest keeps its folders, and these are large.


@pytest.fixture
def learner(make_learner, dovecot, alice):
    """Set up to read alice's mail, but yet to do so."""
    return make_learner().configure(dovecot.account(alice))


@pytest.fixture
def synced(learner):
    """The same after a first sync, which found nothing."""
    learner.sync()
    return learner
