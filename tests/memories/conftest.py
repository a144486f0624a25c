import pytest

from tests.memories.people import People


@pytest.fixture
def people(settings, database, trainer):
    return People(settings, database, trainer)
