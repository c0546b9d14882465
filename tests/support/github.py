"""GitHub's GraphQL API on loopback. It runs each query against the published schema, so a wrong one fails."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.clients import BIN

SCHEMA = BIN.parent / "@octokit/graphql-schema/schema.graphql"
HOST = "github.localhost"  # the one host that gh calls over plain HTTP
MAX_PAGE = 100


@cache
def _schema():
    from graphql import build_ast_schema, parse

    return build_ast_schema(parse(SCHEMA.read_text(encoding="utf-8"), no_location=True), assume_valid=True)


def connection(nodes):
    """A field that pages through these nodes."""

    def resolve(_info, first, after=None, **_order):
        assert 1 <= first <= MAX_PAGE
        start = int(after or 0)
        page = {"hasNextPage": start + first < len(nodes), "endCursor": str(start + first)}
        return {"nodes": nodes[start : start + first], "totalCount": len(nodes), "pageInfo": page}

    return resolve


class GitHub:
    def __init__(self):
        self.repositories = {}  # the fields of each, by OWNER/NAME
        self.refuse = lambda query: None  # may return an error to answer with

    def answer(self, request):
        from graphql import graphql_sync

        if error := self.refuse(request["query"]):
            return {"errors": [error]}
        root = {"repository": self._repository}
        return graphql_sync(
            _schema(), request["query"], root, variable_values=request.get("variables")
        ).formatted

    def _repository(self, _info, owner, name, **_options):
        if f"{owner}/{name}" not in self.repositories:
            raise LookupError(f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return {"url": f"http://{HOST}/{owner}/{name}"} | self.repositories[f"{owner}/{name}"]


@contextmanager
def serve_github(monkeypatch):
    """Send every request of gh to a new server."""
    if not (shutil.which("gh") and SCHEMA.exists()) and not os.environ.get("CI"):
        pytest.skip("gh or GitHub's schema is missing: install gh and run `make clients`")
    github = GitHub()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(github.answer(request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        settings = {"GH_HOST": HOST, "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "GH_NO_UPDATE_NOTIFIER": "1"}
        for name, value in (settings | {"GH_TOKEN": "dummy", "GH_ENTERPRISE_TOKEN": "dummy"}).items():
            monkeypatch.setenv(name, value)
        yield github
        server.shutdown()
