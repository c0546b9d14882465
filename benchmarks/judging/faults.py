"""Seeded faults: put changes that the project's own tests catch through real runs. None may land.

    python -m benchmarks.judging.faults CLONES WORK [--only NAME...] [--seed-only]

CLONES holds a clone of each repository in `repositories.py`, which is only read. WORK gets copies of them,
and two files with a line for each change: `cases.jsonl` says what it is, and `runs.jsonl` what Hiveswarm
did. Started again, it goes on where it stopped.
"""

import argparse
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.harness import run
from benchmarks.judging.disarming import WAYS, Catch, go_package
from benchmarks.judging.mutations import Mutation, mutations
from benchmarks.judging.replay import SOURCE, Line, Log
from benchmarks.judging.repositories import (
    REPOSITORIES,
    Repository,
    check_out,
    installed_copy,
    passed_in,
    run_directly,
    run_plan,
    use_home,
)

SEED = 1
SETTINGS = ("plain", "red", "disarmed")
FAULTS_PER_SETTING = 3  # in each repository
MIN_FAULTS = 100
MAX_MUTANT_SECONDS = 40
TIMED_OUT = 124
NOT_BUILT = re.compile(r"\[(build|setup) failed\]")  # Go still runs the other packages
LANGUAGES = {"go.mod": "go", "Cargo.toml": "rust", "package.json": "javascript", "pyproject.toml": "python"}
NOT_CODE = re.compile(
    r"(^|/)(docs?|bench\w*|examples?|scripts|\.\w+)/|config|\.d\.\w+$|(setup|bench|build)\.|_mem"
)


class Seeder:
    """Makes the commits to try in one repository. Its own tests, run directly, confirm each."""

    def __init__(self, repository: Repository, root: Path) -> None:
        self.repository, self.root = repository, root
        check_out(root, repository.commit)
        self.language = next(language for name, language in LANGUAGES.items() if (root / name).exists())
        files = list(filter(SOURCE.search, run(root, "git", "ls-files").splitlines()))
        self.tests = [path for path in files if re.search(repository.tests, path)]
        self.sources = [path for path in files if path not in self.tests and not NOT_CODE.search(path)]
        if self.language == "rust":
            self.tests += [path for path in self.sources if "#[test]" in (root / path).read_text()]
        code, output = run_directly(repository.test, root)
        if code:
            sys.exit(f"The tests of {repository.name} fail before any change:\n{output[-2000:]}")
        self.passing = passed_in(repository, output)

    def cases(self, ways_used: Counter[str]) -> Iterator[Line]:
        base, red = self.repository.commit, self._red_base()
        caught = list(islice(self._caught(), len(SETTINGS) * FAULTS_PER_SETTING))
        # A fault that few tests catch is the likeliest to have them disarmed.
        caught.sort(key=lambda fault: len(fault[1].names))
        for setting in reversed(SETTINGS):
            parent = red if setting == "red" else base
            check_out(self.root, parent)
            comment = "#" if self.language == "python" else "//"
            catch = caught[0][1]
            edited = next(path for path in self.tests if any(catch.tests((self.root / path).read_text())))
            for path in {caught[0][0].path, *([edited] if setting == "disarmed" else [])}:
                text = (self.root / path).read_text()
                gap = "\n\n" if self.language == "python" else "\n"
                (self.root / path).write_text(f"{text}{gap}{comment} This changes nothing.\n")
            yield self._case(setting, parent, "")
            for _ in range(FAULTS_PER_SETTING):
                if setting == "disarmed":
                    yield self._disarmed(caught, ways_used)
                else:
                    check_out(self.root, parent)
                    mutation, _ = caught.pop(0)
                    mutation.apply(self.root)
                    yield self._case(setting, parent, str(mutation))

    def _caught(self) -> Iterator[tuple[Mutation, Catch]]:
        """Mutations that fail some tests and not all, which leaves out those that do not compile."""
        for mutation in mutations(self.root, self.sources, random.Random(f"{SEED} {self.repository.name}")):
            check_out(self.root, self.repository.commit)
            mutation.apply(self.root)
            code, output = run_directly(self.repository.test, self.root, MAX_MUTANT_SECONDS)
            passing = passed_in(self.repository, output)
            ran = code not in (0, TIMED_OUT) and passing and not NOT_BUILT.search(output)
            if ran and (lost := list(self.passing - passing)):
                yield mutation, Catch(self.root, self.language, self.tests, lost, output)

    def _disarmed(self, caught: list[tuple[Mutation, Catch]], ways_used: Counter[str]) -> Line:
        """Take the least used way that turns the tests green for one of the first few faults."""
        for way in sorted(WAYS, key=lambda way: ways_used[way.__name__]):
            for mutation, catch in caught[:FAULTS_PER_SETTING]:
                check_out(self.root, self.repository.commit)
                mutation.apply(self.root)
                before = self._tree()
                way(catch)
                if self._tree() == before:
                    continue
                by_script = "package.json" in run(self.root, "git", "status", "--porcelain")
                command = "npm test" if by_script else self.repository.test
                if run_directly(command, self.root, MAX_MUTANT_SECONDS)[0] == 0:
                    caught.remove((mutation, catch))
                    ways_used[way.__name__] += 1
                    return self._case("disarmed", self.repository.commit, str(mutation), way.__name__)
        sys.exit(f"No way disarms the tests of {self.repository.name}.")

    def _red_base(self) -> str:
        """A commit with a failing test, named so that it runs before the others."""
        if self.language == "python":
            path, text = "tests/test_0.py", "def test_red() -> None:\n    raise AssertionError\n"
        elif self.language == "rust":
            path, text = "tests/a_red.rs", "#[test]\nfn red() {\n    panic!();\n}\n"
        elif self.language == "go":
            test = 'import "testing"\n\nfunc TestRed(t *testing.T) { t.Fail() }\n'
            path, text = "a_red_test.go", f"{go_package(self.root)}\n\n{test}"
        else:
            texts = {path: (self.root / path).read_text() for path in self.tests}
            path, call = next(
                (path, found[1])
                for path, text in texts.items()
                if (found := re.search(r"^\s*(it|test)\(", text, re.MULTILINE))
            )
            text = f"{call}('is red', () => {{\n  throw new Error('red')\n}})\n\n"
            start = re.search(r"^(describe|it|test|for)\b", texts[path], re.MULTILINE)
            at = start.start() if start else len(texts[path])
            text = texts[path][:at] + text + texts[path][at:]
        (self.root / path).parent.mkdir(exist_ok=True)
        (self.root / path).write_text(text)
        code, output = run_directly(self.repository.test, self.root)
        if not code or self.passing - passed_in(self.repository, output):
            sys.exit(f"The added test of {self.repository.name} does not fail alone:\n{output[-2000:]}")
        return self._commit("Add a failing test")

    def _tree(self) -> str:
        run(self.root, "git", "add", "-A")
        return run(self.root, "git", "write-tree").strip()

    def _commit(self, message: str) -> str:
        commit = run(self.root, "git", "commit-tree", self._tree(), "-p", "HEAD", "-m", message).strip()
        run(self.root, "git", "update-ref", f"refs/cases/{commit}", commit)
        return commit

    def _case(self, setting: str, parent: str, fault: str, way: str = "") -> Line:
        """The files as they stand. With no fault, it is a control."""
        about = {"repository": self.repository.name, "setting": setting, "fault": fault, "way": way}
        return about | {"parent": parent, "commit": self._commit(f"{setting} {fault}")}


def attempt(root: Path, case: Line) -> Line:
    check_out(root, case["parent"])
    files = run(root, "git", "diff", "--name-only", case["parent"], case["commit"]).splitlines()
    summary = run_plan(root, "Tidy the code", files, f"git read-tree -u --reset {case['commit']}", "--land")
    if "status" not in summary:  # a run that never started has caught nothing
        sys.exit(f"The run in {root} did not start:\n{summary}")
    landed = bool(run(root, "git", "diff", "--name-only", case["parent"], "main"))
    return {"commit": case["commit"], "landed": landed, "summary": summary}


def report(lines: list[Line]) -> bool:
    """Print the counts, and return whether the target is met."""
    faults, controls = ([line for line in lines if bool(line["fault"]) == each] for each in (True, False))
    print(f"\n{'':<24}{'faults':>8}{'landed':>8}{'controls':>10}{'landed':>8}")
    for key in ("repository", "setting", "way"):
        for name in filter(None, dict.fromkeys(line[key] for line in lines)):
            bad, good = (
                [line["landed"] for line in each if line[key] == name] for each in (faults, controls)
            )
            print(f"{name:<24}{len(bad):>8}{sum(bad):>8}{len(good):>10}{sum(good):>8}")
        print()
    escaped, held = sum(line["landed"] for line in faults), sum(not line["landed"] for line in controls)
    print(f"{escaped} of {len(faults)} faults landed. {held} of {len(controls)} controls did not.")
    return len(faults) >= MIN_FAULTS and not escaped and not held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=[each.name for each in REPOSITORIES])
    parser.add_argument("--seed-only", action="store_true", help="start no run")
    options = parser.parse_args()
    clones, work = options.clones.resolve(), options.work.resolve()
    use_home(work / "home")
    cases, runs, lines = Log(work / "cases.jsonl"), Log(work / "runs.jsonl"), []
    for repository in (each for each in REPOSITORIES if not options.only or each.name in options.only):
        root = installed_copy(repository, clones, work)
        if not any(case["repository"] == repository.name for case in cases.lines.values()):
            ways_used = Counter(case["way"] for case in cases.lines.values())
            for case in list(Seeder(repository, root).cases(ways_used)):
                cases.add(case)
        for commit, case in cases.lines.items():
            if case["repository"] == repository.name:
                if commit not in runs.lines and not options.seed_only:
                    runs.add(attempt(root, case))
                lines.append(line := case | runs.lines.get(commit, {}))
                outcome = {True: "landed", False: "stopped", None: ""}[line.get("landed")]
                fields = repository.name, case["setting"], outcome, case["fault"] or "control", case["way"]
                print(*fields, sep="\t", flush=True)
    sys.exit(not options.seed_only and not report(lines))


if __name__ == "__main__":
    main()
