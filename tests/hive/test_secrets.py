import random
import subprocess

import pytest

from hive.credentials import refuse_credentials, scrub
from hive.doctor import examine
from hive.session import open_session
from learning.tools import SubtaskOutcome, memory_find, memory_store, record_subtask
from swarm.records.sharing import for_hive
from swarm.workspace.places import pools_folder
from tests.hive.clones import refused, sync_all

NOISE = "q7Zp2LxV9aKd4RtB8mWc3YhN6sGe1JfU5oXi0"  # tokens are put together here, so that no scanner finds one


@pytest.mark.parametrize(
    ("before", "secret"),
    [
        ("", "ghp_" + NOISE),
        ("key:\n", "sk-ant-api03-" + NOISE),
        ("id ", "AKIA" + "Q7ZP2LXV4AKD4RTB"),
        ("postgres://app:", NOISE[:14]),
        ('API_KEY="', NOISE),
        ("API_KEY=", "0123456789abcdef" * 2),
        ("SECRET_KEY  = '", NOISE),
        ("The password is `", NOISE),
        ("Authorization: Bearer ", NOISE),
        ("-----BEGIN RSA PRIVATE KEY-----\n", f"{NOISE * 2}\n{NOISE}"),
    ],
)
def test_a_credential_is_refused_in_any_operation_and_can_be_scrubbed(hive, before, secret):
    text = f"{before}{secret}@ end"
    assert secret not in refused("invalid", hive.store.record, "any.kind", "x", {"deep": [text]}, "me")
    assert scrub(text) == f"{before}[redacted]@ end"


@pytest.mark.parametrize(
    "text",
    [
        "AKIAIOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "postgres://user:password@localhost/db and https://host:8080/a@b",
        "token = readTokenFromOAuth2Response(response)",
        "api_key: ${OPENAI_API_KEY}, secret=process.env.JWT_SECRET_V2",
        "Fix task-9f86d081884c7d659a2feaa0c55ad015a3bf4f1b in commit 2b0b822cd15d6c15b0f00a08",
        "The file starts with -----BEGIN PRIVATE KEY----- and must not be committed",
    ],
)
def test_talk_about_credentials_is_allowed(text):
    refuse_credentials(text)
    assert scrub(text) == text


def test_a_workers_words_reach_the_branch_without_local_folders(home):
    said = f"I wrote {pools_folder()}/0a1b/1/tree/work/src/a.py, as {home}/notes.md says."
    assert for_hive(said) == "I wrote ./src/a.py, as ~/notes.md says."


def holds(project, text):
    """Whether any git object, reachable or not, or any file of the database has the text."""
    dump = ["git", "cat-file", "--batch-all-objects", "--batch"]
    objects = subprocess.run(dump, cwd=project.root, capture_output=True, check=True).stdout
    files = project.root.glob(".git/hive/*")
    return text.encode() in objects or any(text.encode() in path.read_bytes() for path in files)


def test_redacted_text_leaves_every_clone_and_the_remote_and_stays_out(clone, remote):
    a, b = clone(), clone()
    id = a.new("Ask zanzibar", description="zanzibar knows quetzal")
    a.update(id, title="Ask them", comment="Why zanzibar?")
    a.store.record("memory", "m", {"content": "zanzibar"}, "me")
    sync_all(a, b)
    assert a.query(text="zanzibar")["total"] == b.query(text="zanzibar")["total"] == 1
    assert a.redact("zanzibar")["operations"] == 3
    b.redact("quetzal")
    b.new("Written meanwhile", description="It quotes zanzibar")
    late = clone()
    late.new("From a clone that knew nothing")
    sync_all(a, b, late)
    for one in (a, b, late):
        assert one.show(id)["description"] == "████████ knows ███████"
        assert len(one.titles()) == 3
        one.store.db.close()
        list(examine(one.store.repo))
    for project in (a.project, b.project, late.project, remote):
        project.git("gc", "-q", "--prune=now")
        assert holds(project, "Written meanwhile")
        assert not holds(project, "zanzibar") and not holds(project, "quetzal")


@pytest.mark.parametrize("seed", range(2))
def test_all_that_was_written_before_a_redaction_is_masked_once_three_clones_have_synced(clone, remote, seed):
    dice = random.Random(seed)
    clones = [clone(), clone(), clone()]
    words, written = ["zanzibar", "quetzal"], 0
    for step in range(14):
        one = dice.choice(clones)
        if step in (7, 11):
            one.new(words[0])
            one.redact(words.pop(0))
        else:
            one.new(f"Ask {dice.choice([str.title, str.lower])(dice.choice(words or ['nobody']))}")
        written += 1
        if dice.random() < 0.3:
            dice.choice(clones).sync()
        elif dice.random() < 0.1:
            one.git("fetch", "-q")
            one.store.refresh()
    dice.shuffle(clones)
    while sum(done["pulled"] + done["pushed"] for done in [one.sync() for one in clones]):
        pass
    remote.git("gc", "-q", "--prune=now")
    assert not holds(remote, "anzibar") and not holds(remote, "uetzal")
    assert [len(one.titles()) for one in clones] == [written] * 3
    assert clones[0].exported() == clones[1].exported() == clones[2].exported()


def test_text_written_after_a_redaction_has_arrived_is_kept(clone):
    a, b = clone(), clone()
    a.new("Ask admin")
    a.redact("admin")
    sync_all(a, b)
    b.new("Add an admin page")
    sync_all(b, a)
    assert a.titles() == ["Add an admin page", "Ask █████"]


def test_the_command_redacts_memories_and_outcomes_in_any_case_and_their_local_copies(project):
    with open_session(project.root) as session:
        memory_store(session, "The host is Zanzibar", ["Zanzibar"])
        assert memory_find(session, "zanzibar")["results"]
        record_subtask(session, SubtaskOutcome("run", "epic", "cell", "Zanzibar", "Part", True, True, 1))
    assert "gc --prune=now" in project.swarm("hive", "redact", stdin="Zanzibar\n").stdout
    project.git("gc", "-q", "--prune=now")
    assert not holds(project, "anzibar")
    assert "████████" in project.call("memory_find", query="host")["results"][0]["content"]


def test_redaction_spares_structure_and_survives_a_second_import(hive):
    row = {"id": "bd-1", "title": "closed doors", "status": "closed", "comments": [{"text": "closed"}]}
    row["updated_at"] = "2025-01-01T00:00:00Z"
    hive.load(row)
    hive.redact("closed")
    assert hive.load(row)["unchanged"] == 1
    newer = row | {"priority": 0, "updated_at": "2025-02-01T00:00:00Z"}
    assert (hive.load(newer)["updated"], hive.load(newer)["unchanged"]) == (1, 1)
    assert [hive.show("bd-1")[name] for name in ("title", "status", "priority")] == [
        "██████ doors",
        "closed",
        0,
    ]
    refused("not_found", hive.redact, "absent")
    refused("invalid", hive.redact, "oo")
