import pytest

from tests.learning.helpers import NOW


@pytest.fixture
def session(session):
    """The usual session, with a clock that stands still."""
    session.store.now = lambda: NOW
    return session


@pytest.fixture
def store(session):
    return session.store
