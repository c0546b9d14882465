import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.repo import Repo
from hive.secrets import ProjectSecrets, Secrets, remember_env_files
from hive.secrets_rules import secrets_in
from tests.support.leaks import places_holding

RANDOM = "Hq8vLm2Xw9Kd4Rt7Bn3cPf6Gs1"
HEX = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"


@pytest.mark.parametrize(
    "line, secret",
    [
        ("DB_PASSWORD=quinceLantern", "quinceLantern"),
        ("db_pass=quincelantern", "quincelantern"),
        ("PGPASSWORD=hunter2", "hunter2"),
        ("stripeApiKey2=plum tree harbour", "plum tree harbour"),
        (f"SECRET_KEY_BASE={HEX}", HEX),
        (f"AWS_SECRET_ACCESS_KEY=/{RANDOM}", f"/{RANDOM}"),
        (f"MAPS={RANDOM}", RANDOM),
        ("DATABASE_URL=postgres://app:plumTreeHarbour@db.invalid/shop", "plumTreeHarbour"),
        ("REDIS_URL=redis://:plum@Tree,1@cache.invalid:6379/0", "plum@Tree,1"),
        ("BROKERS=amqp://a:plumTree@a.invalid,amqp://b:pearTree@b.invalid", "pearTree"),
        (f"SENTRY_DSN=https://{HEX}@errors.invalid/1", HEX),
        ("FEED=https://feed.invalid/a?page=2&api_key=plumTree", "plumTree"),
        (f"HOOK_URL=https://chat.invalid/hooks/1/{RANDOM}", RANDOM),
        ("DB=Server=db;User Id=sa;Password=plumTree;", "plumTree"),
        ('ACCOUNT={"type": "service_account", "client_secret": "plumTree"}', "plumTree"),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_shape(line, secret):
    assert secret in set(secrets_in(*line.split("=", 1), in_file=True))


@pytest.mark.parametrize(
    "line",
    [
        *("USE_TOKEN=true", "PORT=3000", "HOST=localhost", "NODE_ENV=development", "MAX_TOKENS=100000"),
        *("DB_PASSWORD=postgres", "JWT_SECRET=secret", "API_KEY=your-key-here", "SECRET=changeme"),
        *("TOKEN_URL=https://id.invalid/oauth/token", "SSH_KEY=~/.ssh/id_ed25519", "KEY_FILE=server.key"),
        *("DATABASE_URL=postgres://postgres:postgres@localhost/shop", "PASSWORD=${OTHER_PASSWORD}"),
        *("MODEL=claude-3-5-sonnet-20241022", "BUCKET=MyCompanyUploads2024Staging", "AUTHOR=quinceLantern"),
        *("JWT_ALGORITHM=HS256-SHA", "CACHE_KEY=homepage", f"NEXT_PUBLIC_KEY={RANDOM}", f"GIT_SHA={HEX}"),
        *("GIT_CONFIG_KEY_0=safe.directory", "SSH_AUTH_SOCK=/tmp/ssh-Hq8vLm2Xw9/agent.1"),
    ],
)
def test_a_setting_is_no_secret(line):
    assert not list(secrets_in(*line.split("=", 1), in_file=True))


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_env_files_are_read_as_people_write_them(project, start, end):
    lines = ["A_TOKEN=firstValue # a note", "", "export A_TOKEN = 'second Value'", "# OLD_TOKEN=thirdValue"]
    lines += ['TLS="-----BEGIN PRIVATE KEY-----', RANDOM, '-----END PRIVATE KEY-----"', 'B_PASS="fourthValue']
    (project.root / ".env").write_bytes((start + end.join(lines)).encode())
    values = ProjectSecrets(Repo.find(project.root)).current().values
    assert set(values) == {"firstValue", "second Value", "thirdValue", "fourthValue", RANDOM}
    assert values["firstValue"] == "A_TOKEN in .env"


def test_secrets_come_from_the_environment_the_agents_and_remembered_files(project, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "plumTree")
    monkeypatch.setenv("BUILDING", HEX)
    project.write({"swarm.toml": "[agents.a]\nenv = {API_KEY = 'pearTree'}\n", "a/.env": "PASS=limeTree"})
    repo = Repo.find(project.root)
    remember_env_files(repo, ["a/.env"])
    assert ProjectSecrets(repo).current().values == {
        "plumTree": "MY_TOKEN in the environment",
        "pearTree": "API_KEY in swarm.toml",
        "limeTree": "PASS in a/.env",
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("local.json", '\ufeff{"db": {"host": "db.internal", "password": "quinceLantern"}, "key": "ctrl+k"}'),
        ("local.json", '{"url": "postgres://shop:quinceLantern@db/shop", "password": "Enter a password"}'),
        ("local.yml", "db:\r\n  port: 5432\r\n  password: quinceLantern # ours\r\n"),
        ("local.toml", "[db]\nuser = 'shopkeeper'\napi_key = 'quinceLantern'\n"),
        (".npmrc", "//registry.example/:_authToken=quinceLantern\n"),
        ("master.key", "quinceLantern\n"),
        ("dev.pem", "-----BEGIN PRIVATE KEY-----\nquinceLantern\n-----END PRIVATE KEY-----\n"),
    ],
    ids=lambda text: text[:10],  # pytest puts the id in the environment, where a key would count too
)
def test_secrets_come_from_copied_settings_files(project, name, text):
    project.write({f"config/{name}": text})
    repo = Repo.find(project.root)
    remember_env_files(repo, [f"config/{name}"])
    assert list(ProjectSecrets(repo).current().values) == ["quinceLantern"]


def test_a_value_that_the_project_has_committed_is_no_secret(project):
    project.commit({"compose.yml": "password: shopLocal1\n", "shopfront/a.py": ""})
    project.write({".env": "A_PASS=shopLocal1\nB_PASS=shopfront\nC_PASS=quinceLantern\n"})
    secrets = ProjectSecrets(Repo.find(project.root)).current()
    assert secrets.mask("shopLocal1 shopfront quinceLantern") == "shopLocal1 shopfront [redacted]"


def test_a_value_is_masked_as_json_and_urls_spell_it():
    value = 'p"ä ss/&\\'
    secrets = Secrets({value: "a test"})
    for spell in (str, quote, json.dumps, lambda text: json.dumps(json.dumps(text, ensure_ascii=False))):
        assert secrets.mask(spell(f"a{value}b")) == spell("a_b").replace("_", "[redacted]")


@pytest.mark.parametrize("before", ["", "a", "ab", "user:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.b16encode, bytes.hex])
def test_a_value_is_masked_in_base64_and_hexadecimal(before, encode):
    secrets = Secrets({"quince???>>>Lantern": "a test"})
    encoded = encode(f"{before}quince???>>>Lantern\n".encode())
    head, tail = secrets.mask(encoded if isinstance(encoded, str) else encoded.decode()).split("[redacted]")
    assert len(head) <= 2 * len(before)
    assert len(tail) <= 5


def test_a_long_value_is_masked_on_each_line_that_base64_prints():
    value = ("quinceLantern" * 9)[:114]
    assert (
        Secrets({value: "a test"}).mask_bytes(base64.encodebytes(value.encode()))
        == b"[redacted]\n[redacted]\n"
    )


def test_every_copied_settings_file_is_read_to_its_end(project):
    files = {f"{number}.json": "{}" for number in range(150)}
    files["deep/last.yml"] = "# filler\n" * 20_000 + "password: quinceLantern\n"
    project.write(files)
    repo = Repo.find(project.root)
    remember_env_files(repo, list(files))
    for secrets in (ProjectSecrets(repo), ProjectSecrets(repo, list(files))):
        assert list(secrets.current().values) == ["quinceLantern"]


@given(st.lists(st.sampled_from(["plumTree", "plumTreeHarbour", "plum", "\n", "é"])), st.integers(1, 20))
def test_a_stream_is_masked_the_same_wherever_it_is_cut(words, size):
    secrets = Secrets(dict.fromkeys(["plumTree", "plumTreeHarbour"], "a test"))
    data = "".join(words).encode()
    pieces = secrets.whole_pieces(data[at : at + size] for at in range(0, len(data), size))
    assert b"".join(map(secrets.mask_bytes, pieces)) == secrets.mask_bytes(data)


def test_whatever_a_caller_stores_is_masked(project, tmp_path):
    project.write({".env": "DB_PASSWORD=quinceLantern\nODD_SECRET=in_progress\n"})
    said = "It is quinceLantern."
    cell = project.call("hive_create", title=said, description=said)["id"]
    project.swarm("hive", "comment", cell, said)
    project.swarm("hive", "start", cell)
    project.call("memory_store", information=said, tags=["quinceLantern"])
    project.call("swarmmail_init", agent_name="a", task_description=said)
    project.call("swarmmail_reserve", agent_name="a", paths=["x"], reason=said)
    mail = {"agent_name": "a", "to": ["user"], "subject": said, "body": said, "key": "once"}
    project.call("swarmmail_send", **mail)
    assert project.call("swarmmail_send", **mail)["duplicate"]
    (tmp_path / "rows.jsonl").write_text(json.dumps({"id": "bd-1", "title": said}))
    project.swarm("hive", "import", tmp_path / "rows.jsonl")

    shown = project.swarm("hive", "show", cell, "--json").stdout
    assert "It is [redacted]." in shown and '"in_progress"' in shown
    assert places_holding("quinceLantern", project) == []


def test_a_server_notices_a_new_env_file(project, session):
    assert not session.store.secrets
    project.write({".env": "DB_PASSWORD=quinceLantern\n"})
    assert session.store.secrets.mask("quinceLantern") == "[redacted]"


def test_state_that_others_could_read_is_closed(project):
    project.call("hive_create", title="A")
    state = project.root / ".git" / "hive"
    project.write({".git/hive/runs/r-1/turn-1.log": ""})
    for path in (state, *state.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    project.swarm("hive", "ready")
    assert [path for path in (state, *state.rglob("*")) if path.stat().st_mode & 0o077] == []
