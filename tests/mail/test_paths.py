import fnmatch
import itertools
import os
import pickle
import random
import unicodedata
from functools import cache

import pytest

from hive.errors import Refusal
from hive.repo import Repo
from mail.paths import Paths


@pytest.fixture
def paths(project):
    return Paths(Repo.find(project.root))


def overlap(paths, a, b):
    """The example, once it is seen to be the same in both orders and covered by both."""
    a, b = paths.normalise(a), paths.normalise(b)
    example = paths.overlap(a, b)
    assert paths.overlap(b, a) == example
    assert example is None or (paths.covers(a, example) and paths.covers(b, example))
    return example


@cache
def name_matches(segment, name):
    return fnmatch.fnmatchcase(name, segment) or (name == segment and not set(segment) & set("*?"))


def matches(segments, names):
    """The documented meaning, written the slow way."""
    if not segments:
        return not names
    if segments == ["**"]:
        return bool(names)
    if segments[0] == "**":
        return any(matches(segments[1:], names[skip:]) for skip in range(len(names) + 1))
    if not names or not name_matches(segments[0], names[0]):
        return False
    is_folder = len(segments) == 1 and not set(segments[0]) & set("*?")
    return is_folder or matches(segments[1:], names[1:])


def check_against_enumeration(paths, choices_of, universe):
    def covered(choices, path):
        return any(matches(choice.split("/"), path.split("/")) for choice in choices)

    found, normal = {}, {text: paths.normalise(text) for text in choices_of}
    for text, choices in choices_of.items():
        found[text] = {path for path in universe if covered(choices, path)}
        assert {path for path in universe if paths.covers(normal[text], path)} == found[text], text
    verdicts = []
    for a, b in itertools.combinations(choices_of, 2):
        example = paths.overlap(normal[a], normal[b])
        assert example == paths.overlap(normal[b], normal[a])
        if example is None:
            assert not found[a] & found[b], (a, b)
        else:  # it may be longer than any path that was enumerated
            assert covered(choices_of[a], example) and covered(choices_of[b], example), (a, b, example)
            assert not {"", ".", ".."} & set(example.split("/")), (a, b, example)
        verdicts.append(example is None)
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9


def test_overlap_of_names_agrees_with_enumeration(paths):
    rng = random.Random(1)
    tokens = ["a", "b", ".", "*", "*", "?", "[ab]", "[!a]", "[b-c]", "[!a-c]"]
    globs = {"".join(rng.choices(tokens, k=rng.randint(1, 4))) for _ in range(150)}
    globs = sorted(glob for glob in globs if "**" not in glob and glob.strip("."))
    names = ["".join(name) for n in range(1, 5) for name in itertools.product("abcx.", repeat=n)]
    check_against_enumeration(paths, {glob: [glob] for glob in globs}, [*set(names) - {".", ".."}, *globs])


def test_overlap_of_paths_agrees_with_enumeration(paths):
    rng = random.Random(2)
    segments = ["a", "b", "ab", "**", "**", "*", "a*", "*b", "?", "[ab]", "[!a]"]

    def pattern():
        return "/".join(rng.choices(segments, k=rng.randint(1, 3)))

    choices_of = {text: [text] for text in (pattern() for _ in range(90))}
    for _ in range(30):
        top, one, other = rng.choice(segments), pattern(), pattern()
        choices_of[f"{top}/{{{one},{other}}}"] = [f"{top}/{one}", f"{top}/{other}"]
    names = ["a", "b", "ab", "x"]
    universe = ["/".join(path) for n in range(1, 5) for path in itertools.product(names, repeat=n)]
    check_against_enumeration(paths, choices_of, universe)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("src", "src/deep/a.py"),
        ("src/", "**/*.py"),
        ("*", ".env"),
        (".", "anything"),
        ("src/*.{ts,tsx}", "src/**/App.tsx"),
        ("{a,b/{c,d}}.py", "b/d.py"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx"),
        ("app/[id]", "app/\\[id\\]/page.tsx"),
        ("app/[[...slug]]", "**/*.tsx"),
        ("{{name}}/setup.py", "{{name}}"),
        ("conf.d", "conf.d/*.conf"),
        ("conf.d/", "**/*.conf"),
        ("v[[:digit:]].txt", "v7.*"),
        ("caf\u00e9.py", "cafe\u0301.py"),
    ],
)
def test_patterns_that_share_a_path(paths, a, b):
    assert overlap(paths, a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("README.md", "docs/README.md"),
        ("src", "src2/a.py"),
        ("src/*.py", "src/deep/a.py"),
        ("src/*", "src/deep/a.py"),
        ("src/*.py", "src/*/**"),
        ("**/*.py", "**/*.md"),
        ("**/*.py", "docs/new.md"),
        ("[a-m]*.py", "[!a-m]*.py"),
        (".?", "?."),
        ("app/[id]/page.tsx", "app/[slug]/page.tsx"),
        ("a.py", "A.py"),
    ],
)
def test_patterns_that_do_not(paths, a, b):
    assert overlap(paths, a, b) is None


def test_the_disk_says_whether_a_name_is_a_folder(project, paths):
    project.write({"Makefile": "", "v1.2/a.py": ""})
    assert overlap(paths, "Makefile", "**/*.py") is None
    assert overlap(paths, "v1.2", "**/*.py").startswith("v1.2/")


def test_spellings_come_to_one(project, paths, tmp_path):
    project.git("worktree", "add", "-q", str(tmp_path / "outside"))
    project.git("worktree", "add", "-q", "nested/inside")
    (tmp_path / "alias").symlink_to(project.root)
    (project.root / "lib").symlink_to("src")
    tops = [
        project.root,
        tmp_path / "outside",
        project.root / "nested/inside",
        tmp_path / "alias",
        "../outside",
    ]
    spellings = ["./src/a.py", "src//a.py", "docs/../src/./a.py", " src/a.py\r\n", "lib/a.py"]
    assert {paths.normalise(text) for text in spellings + [f"{top}/src/a.py" for top in tops]} == {"src/a.py"}
    assert paths.normalise("src/") == paths.normalise("lib/") == "src"
    assert paths.normalise("lib/**/*.py") == "src/**/*.py"
    assert Paths(Repo.find(tmp_path / "outside")).normalise(f"{project.root}/src/*.py") == "src/*.py"


def test_a_symlink_stands_for_itself_and_its_target(project, paths, tmp_path):
    (project.root / "CLAUDE.md").symlink_to("README.md")
    (project.root / "out").symlink_to(tmp_path)
    pattern = paths.normalise("CLAUDE.md")
    assert paths.covers(pattern, "CLAUDE.md") and overlap(paths, "CLAUDE.md", "README.md")
    assert paths.normalise(pattern) == pattern
    assert paths.normalise("out") == "out"
    with pytest.raises(Refusal, match="outside the repository"):
        paths.normalise("out/file")


@pytest.mark.parametrize(
    ("pattern", "normalised"),
    [
        ("*/b.py", "{*/b.py,real/sub/b.py}"),
        ("l*/*/c.py", "{l*/*/c.py,far/c.py,real/sub/*/c.py}"),
        ("app", "{app,far/**,real/sub/**}"),
        ("*.md", "{*.md,docs/agents.md}"),
        ("**/*.py", "**/*.py"),
        ("*", "{*,docs/agents.md}"),
        ("docs/*/**", "{docs/*/**,docs/agents.md}"),
        ("web", "web"),
        ("web/node_modules/*/c.py", "{web/node_modules/*/c.py,far/c.py}"),
    ],
)
def test_a_wildcard_or_folder_takes_in_what_its_symlinks_lead_to(project, paths, pattern, normalised):
    for folder in ("real/sub", "far", "app", "docs/old", "web/node_modules"):
        (project.root / folder).mkdir(parents=True, exist_ok=True)
    (project.root / "docs/agents.md").touch()
    (project.root / ".gitignore").write_text("node_modules/\n/link\n")
    links = {"link": "real/sub", "real/sub/on": "far", "far/ring": "real/sub", "app/lib": "link"}
    links |= {"AGENTS.md": "docs/agents.md", "docs/old/a": "docs/agents.md", "web/node_modules/x": "far"}
    for link, target in links.items():
        (project.root / link).symlink_to(project.root / target)
    assert paths.normalise(pattern) == paths.normalise(normalised) == normalised
    assert overlap(paths, "*/b.py", "link/b.py") and overlap(paths, "*/b.py", "real/sub/b.py")
    assert paths.contains(paths.normalise("app"), paths.normalise("app/*/b.py"))


def test_too_many_symlinks_to_list_are_held_by_their_folder(project, paths):
    (project.root / "links").mkdir()
    for number in range(150):
        (project.root / f"links/{number}").symlink_to(f"../data/files/{number}.txt")
    assert paths.normalise("links/*") == "{links/*,data/files/**}"


def test_case_is_ignored_where_git_says_so(project):
    project.git("config", "core.ignorecase", "true")
    paths = pickle.loads(pickle.dumps(Paths(Repo.find(project.root))))
    assert overlap(paths, "Src/App.py", "src/[a-c]*.PY") == "Src/App.py"
    assert paths.covers("Src", unicodedata.normalize("NFD", "SRC/É.py"))


def test_a_path_from_git_is_literal(paths):
    assert not paths.covers("src/a.py", "src/*.py")
    assert paths.covers("src/*.py", os.fsdecode(b"src/\xff\n.py"))
    assert paths.covers("{a,b}.txt", "{a,b}.txt")


@pytest.mark.parametrize(
    "pattern",
    [
        "",
        "..",
        "../x",
        "/",
        "/*",
        "/etc/hosts",
        "~/x",
        "{a,../b}",
        ".git",
        "a/.GIT/x",
        "**/../x",
        "a\0",
        "a\\b",
    ],
)
def test_what_is_not_a_path_in_the_repository_is_refused(paths, pattern):
    with pytest.raises(Refusal) as refused:
        paths.normalise(pattern)
    assert refused.value.code == "invalid"


@pytest.mark.parametrize(
    "pattern", ["{a,b}" * 40, "*a" * 400, "a/" * 5000, "{a," * 200 + "}" * 200, "{a,b}/" * 6 + "**/*/" * 20]
)
def test_pathological_patterns_are_refused(paths, pattern):
    with pytest.raises(Refusal) as refused:
        paths.normalise(pattern)
    assert refused.value.code == "too_large"


def test_patterns_that_make_a_naive_matcher_backtrack_are_answered(paths):
    assert overlap(paths, "*a" * 100 + "b", "*a" * 100 + "c") is None
    assert overlap(paths, "**/a/" * 100 + "*.b", "**/a/" * 100 + "*.c") is None
    assert not paths.covers("*a" * 100 + "b", "a" * 250)
