import json
import sqlite3
from contextlib import closing

import pytest

from hive.errors import Refusal
from learning.tools import conversations_find, conversations_index
from tests.support.clients import host
from tests.support.model_server import Say

TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lL4"
COMMANDS = {"claude": ("claude", "-p"), "codex": ("codex", "exec"), "opencode": ("opencode", "run")}


@pytest.mark.parametrize("client", [*COMMANDS, "opencode2"])
def test_a_real_clients_conversation_is_found(project, session, model, client, request):
    options = []
    if client == "opencode2":
        request.getfixturevalue(client)
        client, options = "opencode", ["--standalone"]
    model.on("walrus", Say("We dropped the cache because it leaked."))
    host(project, *COMMANDS[client], *options, "Remember the walrus")
    [indexed] = conversations_index(session, [client])["clients"]
    assert indexed == {"client": client, "conversations": 1, "updated": 1, "problem": ""}
    [answer] = conversations_find(session, "leaking caches")["results"]
    assert (answer["role"], answer["text"]) == ("assistant", "We dropped the cache because it leaked.")
    assert [each["role"] for each in conversations_find(session, "walrus")["results"]] == ["user"]


def say(home, name, folder, text):
    path = home / ".claude/projects/any" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        print(
            json.dumps({"type": "user", "cwd": str(folder), "message": {"role": "user", "content": text}}),
            file=file,
        )
        print('{"half a line', file=file)


def test_the_index_is_on_request_scoped_to_the_project_and_local(project, session, home):
    say(home, "ours", project.root / "src", f"The walrus key is {TOKEN}")
    say(home, "theirs", f"{project.root}-two", "Another walrus")
    (home / ".local/share/opencode").mkdir(parents=True)
    (home / ".local/share/opencode/opencode.db").write_text("damaged " * 100)
    with pytest.raises(Refusal, match="swarm memory index"):
        conversations_find(session, "walrus")

    assert "could not be read" in conversations_index(session)["clients"][2]["problem"]
    assert conversations_index(session)["clients"][0]["updated"] == 0
    say(home, "ours", project.root, "The walrus left")
    conversations_index(session)
    texts = sorted(each["text"] for each in conversations_find(session, "walrus")["results"])
    assert texts == ["The walrus key is [redacted]", "The walrus left"]
    assert conversations_find(session, "?")["results"] == []
    session.store.flush()
    assert "walrus" not in project.git("log", "--all", "-p")

    (session.store.repo.state_dir / "conversations.db").write_text("damaged " * 100)
    with pytest.raises(Refusal, match="--delete"):
        conversations_find(session, "walrus")
    conversations_index(session, delete=True)
    with pytest.raises(Refusal):
        conversations_find(session, "walrus")


def test_a_bad_row_of_opencode_s_database_costs_no_other_row(project, session, home):
    (path := home / ".local/share/opencode/opencode.db").parent.mkdir(parents=True)
    (project.root / "loop").symlink_to("loop")
    folders = [1, "a\0b", str(project.root / "loop"), str(project.root)]
    rows = [
        '{"cut',
        '{"content": ["a"]}',
        r'{"text": "A walrus \ud83d"}',
        '{"content": [{"text": "walrus"}]}',
    ]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE session_v2 (id, directory)")
        db.execute("CREATE TABLE session_message (session_id, type, seq, time_created, time_updated, data)")
        db.executemany("INSERT INTO session_v2 VALUES (?, ?)", zip("abcd", folders, strict=True))
        db.executemany("INSERT INTO session_message VALUES ('d', 'user', ?, 1, 1, ?)", enumerate(rows))
    assert conversations_index(session, ["opencode"])["clients"][0]["problem"] == ""
    found = conversations_find(session, "walrus")["results"]
    assert sorted(each["text"].rstrip("\ufffd ") for each in found) == ["A walrus", "walrus"]
