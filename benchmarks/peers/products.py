"""How each product is filled and called. A row is left out where a product has no such command or tool."""

import json
import os
import secrets
import socket
import subprocess
import time
import urllib.request
from functools import partial
from pathlib import Path

from benchmarks.harness import SWARM, medians
from benchmarks.peers.place import Calls, Place, Unavailable, checked, free_port, issue_id, program


def _path(task):
    return f"src/{task.word}.py"


def _shared_tools(call):
    """Hiveswarm and swarm-tools give these tools the same names and arguments."""
    return {
        "create": lambda t: call("hive_create", title=t.title, description=t.description),
        "list 20 open": lambda t: call("hive_query", status="open", limit=20),
        "claim": lambda t: call("hive_start", id=issue_id(t)),
        "update": lambda t: call("hive_update", id=issue_id(t), description=t.title),
        "close": lambda t: call("hive_close", id=issue_id(t), reason="Done"),
        "send": lambda t: call("swarmmail_send", to=["me"], subject=t.title, body=t.description),
        "inbox": lambda t: call("swarmmail_inbox"),
        "reserve": lambda t: call("swarmmail_reserve", paths=[_path(t)]),
        "release": lambda t: call("swarmmail_release", paths=[_path(t)]),
    }


def _fill_mail(place, call):
    call("swarmmail_init", agent_name="me")
    for task in place.tasks[::10]:
        call("swarmmail_send", to=["me"], subject=task.title, body=task.description)


def hiveswarm(place: Place) -> Calls:
    swarm = partial(place.run, SWARM)
    place.version = swarm("--version").split()[-1]
    swarm("hive", "import", place.write_issues("issues.jsonl"))
    place.env["SWARM_AGENT"] = "me"
    call = place.connect(SWARM, "mcp")
    _fill_mail(place, call)
    return {
        "MCP": _shared_tools(call)
        | {
            "start the server": lambda t: place.start(SWARM, "mcp"),
            "show": lambda t: call("hive_show", id=issue_id(t)),
            "next ready": lambda t: call("hive_ready", limit=1),
            "search": lambda t: call("hive_query", text=t.word),
        },
        "command": {
            "create": lambda t: swarm("hive", "create", t.title, "--description", t.description),
            "show": lambda t: swarm("hive", "show", issue_id(t)),
            "list 20 open": lambda t: swarm("hive", "query", "--status=open", "--limit=20"),
            "next ready": lambda t: swarm("hive", "ready", "--limit=1"),
            "search": lambda t: swarm("hive", "query", t.word),
            "claim": lambda t: swarm("hive", "start", issue_id(t)),
            "update": lambda t: swarm("hive", "update", issue_id(t), "--description", t.title),
            "close": lambda t: swarm("hive", "close", issue_id(t), "Done"),
            "send": lambda t: swarm("mail", "send", "me", t.title, t.description),
            "inbox": lambda t: swarm("mail", "inbox"),
            "reserve": lambda t: swarm("mail", "reserve", _path(t)),
            "release": lambda t: swarm("mail", "release", _path(t)),
        },
    }


def backlog(place: Place) -> Calls:
    command = partial(place.run, program("backlog"))
    place.version = command("--version").strip()
    command("init", "Bench", "--defaults", "--integration-mode=none", "--include-remote=false")
    for task in place.tasks:  # it has no import, and a file is all that it keeps of a task
        (place.root / f"backlog/tasks/task-{task.number} - {task.word}.md").write_text(
            f"---\nid: TASK-{task.number}\ntitle: {task.title}\n"
            f"status: {'Done' if task.closed else 'To Do'}\ncreated_date: '2026-01-01 00:00'\n---\n\n"
            f"## Description\n\n{task.description}\n"
        )
    place.run("git", "add", "-A")
    place.run("git", "-c", "gc.auto=0", "commit", "-qm", "Tasks")
    server = (program("backlog"), "mcp", "start")
    call = place.connect(*server)

    def task(*words):
        return command("task", *words, "--plain")

    def id(task):
        return f"TASK-{task.number}"

    return {
        "MCP": {
            "start the server": lambda t: place.start(*server),
            "create": lambda t: call("task_create", title=t.title, description=t.description),
            "show": lambda t: call("task_view", id=id(t)),
            "list 20 open": lambda t: call("task_list", status="To Do", limit=20),
            "next ready": lambda t: call("task_list", ready=True, limit=1),
            "search": lambda t: call("task_search", query=t.word, limit=20),
            "claim": lambda t: call("task_edit", id=id(t), status="In Progress", assignee=["me"]),
            "update": lambda t: call("task_edit", id=id(t), description=t.title),
            "close": lambda t: call("task_edit", id=id(t), status="Done"),
        },
        "command": {
            "create": lambda t: task("create", t.title, "--description", t.description),
            "show": lambda t: task("view", id(t)),
            "list 20 open": lambda t: task("list", "--status=To Do", "--limit=20"),
            "next ready": lambda t: task("list", "--ready", "--limit=1"),
            "search": lambda t: command("search", t.word, "--limit=20", "--plain"),
            "claim": lambda t: task("edit", id(t), "--status=In Progress", "--assignee=me"),
            "update": lambda t: task("edit", id(t), "--description", t.title),
            "close": lambda t: task("edit", id(t), "--status=Done"),
        },
    }


def swarm_tools(place: Place) -> Calls:
    """Its memory tools are left out, as they need an Ollama server. `swarm tool` looks for no update."""
    named = (Path(folder, "swarm").resolve() for folder in os.get_exec_path())  # ours has that name too
    script = next((path for path in named if "opencode-swarm-plugin" in path.parts), None)
    if script is None:
        raise Unavailable("the `swarm` of opencode-swarm-plugin is not on PATH")
    package = script.parents[2]
    place.version = json.loads((package / "package.json").read_bytes())["version"]
    place.env |= {"OPENCODE_SESSION_ID": "bench", "CLAUDE_PLUGIN_ROOT": str(package / "claude-plugin")}
    place.write_issues(".hive/issues.jsonl")  # which it imports on first use
    server = (program("bun"), "--no-install", str(package / "claude-plugin/bin/swarm-mcp-server.ts"))

    def command(tool, /, **arguments):
        return checked(
            place.run("bun", "--no-install", str(script), "tool", tool, "--json", json.dumps(arguments))
        )

    def rows(call):
        return _shared_tools(call) | {
            "show": lambda t: call("hive_cells", id=issue_id(t)),
            "next ready": lambda t: call("hive_ready"),
        }

    call = place.connect(*server)
    call("hive_ready")
    _fill_mail(place, call)
    return {
        "MCP": rows(call) | {"start the server": lambda t: place.start(*server)},
        "command": rows(command),
    }


def bernstein(place: Place) -> Calls:
    """All of it goes through a task server, whose start is not timed. Its lists take no limit."""
    command = partial(place.run, program("bernstein"))
    port = free_port()
    url, token = f"http://127.0.0.1:{port}", secrets.token_hex(16)
    place.env |= {"BERNSTEIN_SERVER_URL": url, "BERNSTEIN_AUTH_TOKEN": token}
    place.version = command("--version").split()[-1]
    serve = ["bernstein", "serve", "--host=127.0.0.1", f"--port={port}"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    server = place.enter_context(subprocess.Popen(serve, cwd=place.root, env=os.environ | place.env, **quiet))
    place.callback(server.kill)
    deadline = time.monotonic() + 120
    while not _listens(port):
        if server.poll() is not None or time.monotonic() > deadline:
            raise Unavailable("`bernstein serve` did not start")
        time.sleep(0.2)

    def post(path, body):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(url + path, json.dumps(body).encode(), headers)
        ) as reply:
            return json.load(reply)

    # Only the open tasks: it cannot be given closed ones in bulk. That leaves it half the data.
    rows = [
        {"title": task.title, "description": task.description, "role": "backend"}
        for task in place.tasks
        if not task.closed
    ]
    unclaimed = {row["id"] for row in post("/tasks/batch", {"tasks": rows})["created"]}
    tools = ("bernstein", "mcp", f"--server-url={url}")
    call, claimed = place.connect(*tools), []

    def claim(_task):
        """It picks the task itself."""
        said = call("bernstein_claim", claimer_id="me")
        claimed.append(json.loads(said)["result"]["taskId"])
        unclaimed.discard(claimed[-1])
        return said

    return {
        "MCP": {
            "start the server": lambda t: place.start(*tools),
            "create": lambda t: call(
                "bernstein_create_task", title=t.title, description=t.description, role="backend"
            ),
            "list 20 open": lambda t: call("bernstein_status", status="open"),
            "claim": claim,
            "close": lambda t: call("bernstein_complete", task_id=claimed.pop(), result_summary="Done"),
        },
        "command": {
            "create": lambda t: command("add-task", t.title, "--description", t.description),
            "list 20 open": lambda t: command("tasks", "--status=open"),
            "close": lambda t: command("task", "complete", unclaimed.pop(), "--summary=Done"),
        },
    }


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def beads(place: Place) -> Calls:
    version = partial(place.run, program("bd"), "version")
    raise Unavailable(
        f"{version().split()[2]} needs a Dolt server, which this benchmark does not run. "
        f"`bd version` alone takes {medians({'': version}, 5)[''] * 1000:.0f} ms"
    )


PEERS = {"Backlog.md": backlog, "swarm-tools": swarm_tools, "bernstein": bernstein, "beads": beads}
