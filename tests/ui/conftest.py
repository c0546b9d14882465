import pytest

from tests.support.browsers import PROGRAMS, open_browser, programs_of
from tests.support.live_page import LivePage
from tests.support.programs import need
from tests.swarm.conftest import bench

__all__ = ["bench"]


@pytest.fixture
def launch(project, bench):
    started = []

    def start(*options, **more):
        started.append(LivePage(project.root, *options, **more))
        return started[-1]

    yield start
    assert [each.stop() for each in started] == [0] * len(started)


@pytest.fixture
def ui(launch):
    return launch("--no-open")


@pytest.fixture(params=PROGRAMS)
def tab(request, tmp_path):
    """The test fails if a script on the page does."""
    need(*programs_of(request.param))
    with open_browser(request.param, tmp_path / "profile") as opened:
        yield opened
        assert opened.errors == []
