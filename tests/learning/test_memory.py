import json
import os
from pathlib import Path

import pytest

from hive.errors import Refusal
from hive.redact import hive_redact
from hive.session import open_session
from hive.sync import hive_sync
from learning.tools import (
    advise,
    memories_for,
    memory_export,
    memory_find,
    memory_get,
    memory_import,
    memory_list,
    memory_prune,
    memory_remove,
    memory_store,
    memory_validate,
)
from tests.learning.helpers import wait
from tests.support.project import Project

TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lL4"
# Read before the environment is cleaned: what a download needs, and a cache that outlives the test.
HUB = {"HF_HOME": str(Path.home() / ".cache/huggingface")} | {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_HUB_", "HF_HOME", "HF_ENDPOINT", "SSL_CERT_")) or name.upper().endswith("_PROXY")
}


def found(session, query, **options):
    return [result["id"] for result in memory_find(session, query, **options)["results"]]


def test_memories_are_found_by_stem_identifier_tag_and_script(session):
    refresh = memory_store(session, "refreshToken rotates on use", ["Auth, gotcha"])["id"]
    cache = memory_store(session, "缓存按用户隔离")["id"]
    for query in ("rotating", "refresh_token", "AUTH", 'token" OR (NEAR * -', refresh):
        assert found(session, query) == [refresh], query
    assert found(session, "用户") == [cache]
    assert found(session, "?!") == []
    accents = memory_store(session, "A re\u0301sume\u0301 is a PDF")["id"]
    assert (
        found(session, "r\u00e9sum\u00e9")
        == [accents]
        == [memory_store(session, "A r\u00e9sum\u00e9 is a PDF")["id"]]
    )
    assert memory_list(session, tag="Gotcha")["total"] == 1


def test_a_repeat_is_one_memory_and_a_near_repeat_is_pointed_out(session):
    first = memory_store(session, "Always retry a failed token refresh", "auth")["id"]
    assert memory_store(session, " Always retry a failed  token refresh\n", "retry") == {"id": first}
    assert memory_get(session, first[:9])["tags"] == ["auth", "retry"]
    second = memory_store(session, "Always retry a failed token refresh once")
    assert (second["similar"], memory_list(session)["total"]) == (first, 2)


def test_memories_decay_unless_revalidated(session):
    kept, stale = (memory_store(session, f"Deploys need the {word} flag")["id"] for word in ("red", "blue"))
    wait(session, 360)
    memory_validate(session, kept)
    assert [(row["id"], row["weight"]) for row in memory_find(session, "deploy")["results"]] == [
        (kept, 1),
        (stale, 0.06),
    ]
    assert memories_for(session.store, "deploy", 5) == [
        f"{kept} (noted 2026-05-28): Deploys need the red flag"
    ]
    assert memory_prune(session, dry_run=True)["faded"] == 1
    assert memory_list(session)["total"] == 2
    memory_prune(session)
    assert found(session, "deploy") == [kept]


def test_a_removed_memory_is_gone_until_it_is_stored_again(session):
    name = memory_store(session, "The port is 8080")["id"]
    memory_remove(session, name)
    assert found(session, "port") == []
    with pytest.raises(Refusal, match="no memory"):
        memory_validate(session, name)
    memory_store(session, "The port is 8080")
    assert found(session, "port") == [name]


def test_a_packet_gets_only_memories_that_bear_on_it(session):
    memory_store(session, "The invoice export must keep its column order")
    memory_store(session, "Each page loads its own styles")
    [only] = memories_for(session.store, "Add a tax column to the invoice page footer", 5)
    assert "column order" in only


def test_replies_are_bounded_and_say_how_to_get_more(session):
    for number in range(4):
        memory_store(session, f"Note {number} " + "long " * 3000)
    brief, whole = (memory_find(session, "note", limit=3, expand=expand) for expand in (False, True))
    assert len(json.dumps(brief)) < 1500
    assert "expand" in brief["more"] and "raise limit" in brief["more"]
    assert len(whole["results"][0]["content"]) > 15_000
    assert len(json.dumps(whole)) < 26_000


def test_a_credential_never_reaches_the_branch(project, session):
    memory_store(session, "The token is in GITHUB_TOKEN")
    for information, tags in (
        (f"Use {TOKEN}", None),
        ("Use it", TOKEN),
        ("Use it", "AKIA" + "QWERTY234567ZXCV"),
    ):
        with pytest.raises(Refusal, match="looks like"):
            memory_store(session, information, tags)
    session.store.flush()
    assert project.git("log", "-p", "hive-state").count('"memory.store"') == 1


ROWS = [
    {
        "id": "m1",
        "information": "Use WAL\u2028mode",
        "created_at": "2026-01-01T00:00:00.000Z",
        "tags": "db,sqlite",
    },
    {
        "id": "m2",
        "information": "Pin é",
        "created_at": "2026-02-01",
        "metadata": '{"a":1}',
        "confidence": 0.7,
    },
]


def test_import_keeps_age_and_fields_and_can_be_repeated(session, tmp_path):
    file = tmp_path / "memories.jsonl"
    file.write_bytes(
        ("\ufeff" + "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)).encode()
    )
    assert memory_import(session, file) == {"imported": 2, "passed_over": 0}
    wal, pin = exported = memory_export(session)["memories"]
    assert (wal["tags"], wal["created_at"], pin["metadata"]) == (
        "db,sqlite",
        "2026-01-01T00:00:00Z",
        '{"a":1}',
    )
    assert memory_get(session, wal["id"])["weight"] < 0.5
    memory_remove(session, wal["id"])
    assert memory_import(session, file) == {"imported": 0, "passed_over": 2}

    file.write_text("\n".join(map(json.dumps, exported)))
    with open_session(Project.create(tmp_path / "other").root) as other:
        memory_import(other, file)
        assert memory_export(other)["memories"] == exported


def test_an_import_does_not_bring_back_what_another_clone_removed(project, session, tmp_path):
    file = tmp_path / "memories.jsonl"
    file.write_text(json.dumps(ROWS[0]))
    with open_session(project.clone(tmp_path / "other").root) as other:
        memory_import(session, file)
        memory_remove(session, memory_list(session)["results"][0]["id"])
        session.store.flush()
        assert memory_import(other, file)["imported"] == 1
        hive_sync(other)
        assert memory_list(other)["total"] == 0


def test_import_names_bad_lines_and_adds_nothing(session, tmp_path):
    file = tmp_path / "memories.jsonl"
    deep = '{"information": "Other clones could not read this", "x": ' + "[" * 300 + "]" * 300 + "}"
    lines = [json.dumps(ROWS[0]), '{"information": "cut', json.dumps({"information": TOKEN}), "{}", deep]
    file.write_text("\n".join(lines))
    with pytest.raises(
        Refusal, match=r"2: it is not one JSON.*3: .*GitHub token.*4: it has no text.*5: .*deep"
    ):
        memory_import(session, file)
    assert memory_list(session)["total"] == 0


def test_search_by_meaning_finds_what_shares_no_word(project, session):
    pytest.importorskip("onnxruntime", reason="Search by meaning needs the `meaning` extra.")
    wanted = memory_store(session, "Sessions time out after five minutes")["id"]
    memory_store(session, "The stylesheet build needs Node 20")
    assert found(session, "login expires too soon") == []
    project.write({"swarm.toml": "[learning]\nsearch_by_meaning = true\n"})
    printed = project.swarm("memory", "find", "login expires too soon", "--json", env=HUB, code=None).stdout
    if "could not be loaded" in printed and not os.environ.get("CI"):
        pytest.skip(printed)
    assert [result["id"] for result in json.loads(printed)["results"]] == [wanted]


def test_people_can_use_it_from_the_command_line(project):
    assert project.swarm("memory", "export").stdout.strip() == ""
    assert "Stored mem-" in project.swarm("memory", "store", "Red \x1b[31m text", "--tags", "a,b").stdout
    assert "a, b\n  Red \\x1b[31m text" in project.swarm("memory", "find", "red").stdout
    assert json.loads(project.swarm("memory", "export").stdout)["information"] == "Red \x1b[31m text"
    project.swarm("learn", "record", "--no-success", "--duration-ms", 5, "--strategy", "risk")
    assert "risk-based  candidate" in project.swarm("learn", "report").stdout
    assert "harmful" in project.swarm("learn", "explain", "risk-based").stdout


def test_redacted_text_leaves_memories_and_advice(session):
    memory_store(session, "The customer Walrus pays late")
    assert memories_for(session.store, "walrus", 1)
    hive_redact(session, "Walrus")
    assert memories_for(session.store, "walrus", 1) == []
    assert "Walrus" not in advise(session.store, "Customer pays").text


def test_a_very_common_word_still_ranks_and_still_finds(session, tmp_path):
    file = tmp_path / "memories.jsonl"
    notes = [f"Billing note {number}" for number in range(600)] + [
        f"Other note {number}" for number in range(900)
    ]
    file.write_text("\n".join(json.dumps({"information": text}) for text in notes))
    memory_import(session, file)
    other, billing = (memory_store(session, f"{word} retries twice")["id"] for word in ("Mail", "Billing"))
    assert found(session, "billing retries") == [billing, other]
    assert len(found(session, "billing walrus")) == 5
