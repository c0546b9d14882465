import pytest

from hive.errors import Refusal
from hive.secrets import NO_SECRETS, Secrets
from swarm.workspace.leaks import credentials_added, secrets_added, without_secrets
from swarm.workspace.objects import CHUNK_BYTES, git_in

VALUE, SOURCE = "quinceLantern", "DB_PASSWORD in .env"
SECRETS = Secrets({VALUE: SOURCE})
AWS_KEY = "AKIA" + "Q3EGRZ7XWN5TB2LM"


def added(project, base, *tips):
    return secrets_added(git_in(project.root), base, tips, SECRETS)


def test_a_secret_is_found_in_history_names_messages_and_binary_files(project):
    base = project.git("rev-parse", "HEAD")
    project.commit({"gone.txt": VALUE, "big.bin": "\0" * (CHUNK_BYTES - 5) + VALUE}, f"Use {VALUE}")
    project.git("rm", "-q", "gone.txt")
    project.commit({f"docs/{VALUE}.md": "# Project\n"})

    in_tree = dict.fromkeys(["big.bin", "docs/*[redacted]*"], SOURCE)
    assert added(project, base, "HEAD^{tree}") == in_tree
    assert added(project, [base], "HEAD") == in_tree | dict.fromkeys(["gone.txt", "a commit message"], SOURCE)


def test_a_value_that_the_base_holds_does_not_count(project):
    base = project.commit({"compose.yml": f"password: {VALUE}\n"})
    assert added(project, base, project.commit({"test.py": VALUE})) == {}


def test_an_encoded_value_counts_unless_the_base_holds_it_so(project):
    base = project.git("rev-parse", "HEAD")
    encoded = project.commit({"secret.yml": "password: cXVpbmNlTGFudGVybg==\n"})
    assert added(project, base, encoded) == {"secret.yml": SOURCE}
    assert added(project, encoded, project.commit({"secret.yml": "pass: cXVpbmNlTGFudGVybg==\n"})) == {}


def test_no_secrets_start_no_process_and_a_failed_search_is_not_a_clean_one(project):
    assert secrets_added(None, "HEAD", ["HEAD"], NO_SECRETS) == {}
    with pytest.raises(Refusal):
        added(project, "HEAD", "1" * 40)


def test_a_masked_tree_keeps_everything_else(project):
    base = project.git("rev-parse", "HEAD")
    text = f"A=1\nB={VALUE}\n"
    project.commit({"a/b/one": text, "two": text, f"{VALUE}/x": "x\n", "a/clean": "clean\n"})
    tree = without_secrets(git_in(project.root), base, project.git("rev-parse", "HEAD^{tree}"), SECRETS)

    names = project.git("ls-tree", "-r", "--name-only", tree).split()
    assert names == ["README.md", "[redacted]/x", "a/b/one", "a/clean", "two"]
    assert (
        project.git("show", f"{tree}:two", f"{tree}:a/b/one")
        == "A=1\nB=[secret removed]\nA=1\nB=[secret removed]"
    )
    assert added(project, base, tree) == {}


def test_only_a_new_credential_is_reported(project):
    other = AWS_KEY.replace("Q3", "R4")
    old = project.commit({"old.py": f"key = '{other}'\n"})
    hashed = '"token": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822c"\n'
    files = {
        "old.py": "secret: Ed25519PrivateKeyLoader\n",
        "moved.py": f"KEY = '{other}'\n",
        "package-lock.json": hashed,
    }
    new = project.commit(files | {"src/a.py": "\n" * (CHUNK_BYTES - 9) + AWS_KEY})
    assert credentials_added(project.root, old, new) == ["adds what looks like an AWS key to src/a.py"]


@pytest.mark.parametrize(
    "text, kind",
    [
        ("url = 'postgres://app:q7Zp2LxV9a@db.invalid'", "a password in a URL"),
        ("API_KEY=q7Zp2LxV9aKd4RtB8mWc", "a password or key"),
        ('{"key": "-----BEGIN PRIVATE KEY-----\\n' + "q7Zp2LxV9a" * 5, "a private key"),
    ],
)
def test_the_shortest_credentials_are_reported(project, text, kind):
    new = project.commit({"a": f"first\n{text}"})
    assert credentials_added(project.root, "HEAD~", new) == [f"adds what looks like {kind} to a"]
