"""What is read from a commit at each attempt and each gate: its listings, its size and its sensitivity."""

import pytest

from swarm.judge import relevance
from swarm.judge.relevance import covering_tests, size_and_sensitivity
from swarm.judge.results import survey as surveying
from swarm.judge.results.survey import survey
from swarm.listings import Listing

DANGEROUS = "os.system(command)\n"


def commit(project, files):
    for name, text in files.items():
        path = project.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)
    project.git("add", "-A")
    project.git("commit", "-qm", "Change")
    return project.git("rev-parse", "HEAD")


def read(project, files):
    return size_and_sensitivity(project.root, project.git("rev-parse", "HEAD"), commit(project, files))


def test_a_listing_follows_commits_in_any_order_and_reads_only_what_differs(project):
    asked = []
    listing = Listing(lambda path: asked.append(path) or path.endswith(".x"))
    first = commit(project, {"a.x": "1", "b/c\n.x": "2", "d.y": "3"})
    second = commit(project, {"a.x": None, "a.x/e.x": "4", "b/c\n.x": "5"})
    assert list(listing.of(project.root, first)) == ["a.x", "b/c\n.x"]
    asked.clear()
    found = listing.of(project.root, "HEAD")
    assert sorted(asked) == ["a.x", "a.x/e.x", "b/c\n.x"]
    assert found == Listing(lambda path: path.endswith(".x")).of(project.root, second)
    assert list(listing.of(project.root, f"{first}~")) == []


def test_a_listing_does_without_a_commit_that_was_pruned(project):
    listing, kept = Listing(bool), commit(project, {"a": "1"})
    gone = project.git("commit-tree", "-m", "Gone", "HEAD~^{tree}")
    assert "a" not in listing.of(project.root, gone)
    project.git("prune")
    assert "a" in listing.of(project.root, kept)


def test_a_survey_sees_each_change_to_folders_that_it_remembers(tmp_path, monkeypatch):
    monkeypatch.setattr(surveying, "SETTLING_NANOSECONDS", -(10**10))
    folder = tmp_path / "tree" / "a"
    folder.mkdir(parents=True)
    (old := folder / "old.xml").touch()
    assert list(survey(folder.parent)[0]) == [old]
    changed = folder.stat().st_ctime_ns
    while folder.stat().st_ctime_ns == changed:  # until the file system's clock has moved
        (folder / "run.sh").unlink(missing_ok=True)
        (folder / "run.sh").touch()
    assert survey(folder.parent)[1] == [str(folder / "run.sh")]
    old.touch()
    assert survey(folder.parent)[0] == {old: old.stat().st_mtime_ns}


def test_a_dangerous_line_is_found_at_the_end_of_a_long_change(project):
    harmless = "total = total + 1\n" * 20_000
    assert read(project, {"a.py": harmless}) == (20_000, False)
    assert read(project, {"b.py": harmless + DANGEROUS}) == (20_001, True)


def test_a_dangerous_line_is_found_among_very_many_files(project):
    files = {f"src/{number}.py": f"a = {number}\n" for number in range(600)}
    assert read(project, files | {"src/z.py": "b = 1\n" * 9 + DANGEROUS}) == (610, True)


@pytest.mark.parametrize(
    ("name", "line", "is_sensitive"),
    [("big.py", "a = 1\n", True), ("big.png", "\0" * 6, False), ("big.md", DANGEROUS, False)],
)
def test_code_that_is_too_large_to_compare_calls_for_a_review(project, monkeypatch, name, line, is_sensitive):
    monkeypatch.setattr(relevance, "MAX_FILE_BYTES", 100)
    assert read(project, {name: line * 100, "small.py": "a = 1\n"})[1] is is_sensitive


def test_lines_that_look_like_a_patch_s_headers_are_read_too(project):
    assert read(project, {"q.sql": "-- grant the permission\n", 'tests/"é.py': DANGEROUS}) == (2, True)
    assert read(project, {'tests/"é.py': DANGEROUS * 2}) == (1, False)
    assert read(project, {"q.sql": ""}) == (1, True)


def test_covering_tests_are_those_named_after_a_file_and_then_those_that_mention_it(project):
    files = {"tests/test_a.py": "import money", "tests/test_money.py": "", "tests/test_z.py": ""}
    found = covering_tests(project.root, commit(project, files), ["src/money.py"])
    assert found == ["tests/test_money.py", "tests/test_a.py"]
