import json
import os
import subprocess
from contextlib import contextmanager

import httpx2
import pytest

from hive.session import open_session
from swarm.gateway.tokens import token_create
from tests.support.clock import PATIENT_SWARM
from tests.support.project import PATIENCE, Project

ACCEPT = {"Accept": "application/json, text/event-stream"}


class Served:
    def __init__(self, project, url):
        self.project = project
        self.url = url
        self.http = httpx2.Client(timeout=PATIENCE, trust_env=False)

    def token(self, name, role="worker", **more):
        with open_session(self.project.root) as session:
            return token_create(session, name, role, **more)["token"]

    def post(self, token, method="tools/list", params=None, **headers):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        return self.http.post(self.url, json=request, headers=ACCEPT | bearer | headers)

    def result(self, token, method, params=None):
        response = self.post(token, method, params)
        assert response.status_code == 200, response.text
        return json.loads(response.text.rpartition("data: ")[2])["result"]

    def call(self, token, tool, **arguments):
        result = self.result(token, "tools/call", {"name": tool, "arguments": arguments})
        return json.loads(result["content"][0]["text"])

    def refused(self, token, tool, **arguments):
        return self.call(token, tool, **arguments)["error"]["code"]


@contextmanager
def serving(project, home, *options):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}
    command = [*PATIENT_SWARM, "mcp", "--http", "--port", "0", *options]
    with subprocess.Popen(command, cwd=project.root, env=env, stdout=subprocess.PIPE, text=True) as process:
        served = Served(project, process.stdout.readline().split()[-1])
        try:
            yield served
        finally:
            served.http.close()
            process.terminate()
        assert process.wait(PATIENCE) == 0


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """One server for all the tests, each of which has agents of its own."""
    home = tmp_path_factory.mktemp("served")
    project = Project.create(home / "project")
    for setting in (("user.name", "Tester"), ("user.email", "tester@example.invalid")):
        project.git("config", *setting)
    project.git("-c", "commit.gpgSign=false", "commit", "-q", "--allow-empty", "--no-verify", "-m", "Start")
    names = ("--allow-host", "hive.example", "--allow-host", "https://Pasted.example:8765/mcp")
    with serving(project, home, *names) as made:
        yield made
