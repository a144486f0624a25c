"""Fixtures for all tests."""

import os
import tarfile
import time
from itertools import count

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from nbmilter.config.loading import settings_from
from nbmilter.learning.content import lesson_content_of
from nbmilter.learning.trainer import Trainer
from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.sql.opening import open_database
from tests import samples
from tests.servers.daemon import CHECKOUT, Site, merged
from tests.servers.dns import empty_resolver
from tests.servers.next_hop import NextHop
from tests.servers.postfix import Postfix
from tests.servers.postgres import PostgresServer

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")

_NO_DATA = "needs the outside test data"


def pytest_sessionfinish(session):
    """In CI a missing server is a failure. The outside data alone is optional."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter else []
    if os.environ.get("CI") and any(_NO_DATA not in str(it.longrepr) for it in skipped):
        reporter.write_line("\nIn CI, a skipped test is a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared_data():
    """Public test data that is kept beside the checkout, not in it."""
    folder = CHECKOUT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip(f"{_NO_DATA} in {folder}")
    return folder


@pytest.fixture(scope="session")
def spamassassin_corpus(shared_data, tmp_path_factory):
    """The corpus as a list of (label, path), in the order of its index."""
    folder = tmp_path_factory.mktemp("corpus")
    with tarfile.open(shared_data / "spamassassin.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    index = folder / "spamassassin/full/index"
    lines = map(str.split, index.read_text().splitlines())
    return [(label, (index.parent / path).resolve()) for label, path in lines]


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer().start()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """The `database` setting. Tests that use it run on both databases."""
    return request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None


@pytest.fixture
def settings(tmp_path, database_url):
    stored = {"state_dir": str(tmp_path / "state"), "database": database_url}
    return settings_from(stored | {"dns": {"resolver": empty_resolver()}})


@pytest.fixture
def database(settings):
    opened = open_database(settings)
    yield opened
    opened.close()


@pytest.fixture
def trainer(settings, database):
    return Trainer(settings, database)


def teach_samples(trainer, each=samples.LESSONS_A_CLASS):
    teachings = [
        (
            lesson_content_of(write(number)),
            Vote(label, "root", "cli", VoteRank.OPERATOR, time.time()),
        )
        for label, write in ((Label.SPAM, samples.spam), (Label.HAM, samples.ham))
        for number in range(each)
    ]
    with trainer.batch() as batch:
        trainer.teach(teachings, batch)


@pytest.fixture(scope="session")
def trained_state(tmp_path_factory):
    """A state directory, to copy, whose model knows the sample mail."""
    settings = settings_from({"state_dir": str(tmp_path_factory.mktemp("trained"))})
    database = open_database(settings)
    teach_samples(Trainer(settings, database))
    database.close()
    return settings.state_dir


@pytest.fixture
def next_hop():
    hop = NextHop()
    yield hop
    hop.stop()


@pytest.fixture
def make_site(tmp_path, request):
    """Makes installations, not yet started. `trained=True` gives one that knows the samples."""
    sites, numbers = [], count()

    def make(trained=False, **settings):
        state = request.getfixturevalue("trained_state") if trained else None
        sites.append(Site(tmp_path / f"site{next(numbers)}", state, **settings))
        return sites[-1]

    yield make
    for site in sites:
        site.kill()
        for index in site.state_dir.glob("index-*"):
            index.unlink()  # pytest keeps its folders, and these are large.


@pytest.fixture
def start_proxy(make_site, next_hop):
    """Starts a daemon whose proxy forwards to `next_hop`."""

    def start(**settings):
        return make_site(**merged({"smtp": {"next_hop": next_hop.address}}, settings)).start()

    return start


@pytest.fixture
def start_with_postfix(make_site):
    """Starts Postfix and the daemon in a placement of the guide, and returns both."""
    running = []

    def start(*sections, main="", master="", **settings):
        postfix = Postfix(*sections, main=main, master=master)
        running.append(postfix.start())
        return postfix, make_site(**merged(postfix.filter_settings, settings)).start()

    yield start
    for postfix in running:
        postfix.stop()
