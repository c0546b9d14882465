import pytest


class Clock:
    def __init__(self, now):
        self.now = now

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(session):
    """Stop the session's clock, so that a test can move it."""
    stopped = Clock(session.store.now())
    session.store.now = lambda: stopped.now
    return stopped


@pytest.fixture
def alice(session):
    return _joined(session, "alice")


@pytest.fixture
def bob(session):
    return _joined(session, "bob")


@pytest.fixture
def carol(session):
    return _joined(session, "carol")


def _joined(session, name):
    from mail.tools import swarmmail_init

    swarmmail_init(session, name)
    return session.acting_as(name)
