"""A real `swarm ui`, and a client that calls it as its script does."""

import http.client
import json
import subprocess
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.project import PATIENCE, SWARM


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class LivePage:
    def __init__(self, root, *options, port=0, env=None, stderr=None):
        self.process = subprocess.Popen(
            [SWARM, "ui", "--port", str(port), *options],
            cwd=root,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            env=env,
        )
        self.origin, self.printed = self.process.stdout.readline().strip().split("/#key=")
        self.port = urlsplit(self.origin).port
        self.key = self.printed
        self.key = json.loads(self.send("POST", "/enter").text)["key"]

    @property
    def address(self):
        """With a new ticket."""
        return f"{self.origin}/#key={self.send('GET', '/mail').headers['Ticket']}"

    def stop(self):
        self.process.terminate()
        with self.process:  # which closes its pipes
            return self.process.wait(PATIENCE)

    def send(self, method, path, body=None, headers=None):
        """With the key. A header that is None is left out."""
        given = {"Authorization": f"Bearer {self.key}"} | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=240)
        try:
            connection.request(method, path, body, {name: text for name, text in given.items() if text})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()

    def get(self, path):
        reply = self.send("GET", path)
        assert reply.status == 200, reply.text
        return reply.text

    def do(self, action, status=200, **form):
        reply = self.send("POST", f"/do/{action}", json.dumps(form))
        assert reply.status == status, reply.text
        return json.loads(reply.text)
