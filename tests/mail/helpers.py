from concurrent.futures import ThreadPoolExecutor

import pytest

from hive.errors import Refusal
from hive.session import open_session


def refusal(function, *args, **kwargs):
    with pytest.raises(Refusal) as refused:
        function(*args, **kwargs)
    return refused.value


def in_background(project, name, function, *args, **kwargs):
    """Call a tool as an agent with a connection of its own. Returns a future."""

    def call():
        with open_session(project.root, name) as session:
            return function(session, *args, **kwargs)

    pool = ThreadPoolExecutor(1)
    future = pool.submit(call)
    pool.shutdown(wait=False)
    return future
