import subprocess
import sys

from swarm.workspace.patches import left_unresolved, patch_for_reading, with_markers

MEASURED = """
import pathlib, resource
from swarm.workspace import patches
change = (pathlib.Path(), "HEAD~", "HEAD")
print(patches.patch_for_reading(*change))
assert not patches.left_unresolved(*change) and not patches.with_markers(*change, ["big.csv"])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_a_large_file_costs_no_memory_and_hides_no_small_one(project):
    # Git needs over 400 MB for a patch of this many lines.
    files = {"big.csv": "1\n" * 8_000_000, ".gitattributes": "*.csv diff\n", "z.py": "small = 1\n"}
    project.commit(files | {"long.txt": "line\n" * 100_000})
    done = subprocess.run([sys.executable, "-c", MEASURED], cwd=project.root, capture_output=True, text=True)
    patch, peak = done.stdout.strip().rsplit("\n", 1)
    assert "+small = 1" in patch and "+line\n[Cut.]" in patch and "big.csv (16,000,000 bytes)" in patch
    assert len(patch) < 61_000
    assert int(peak) < 200_000 * (1024 if sys.platform == "darwin" else 1)


def test_a_small_change_reads_as_git_shows_it(project):
    text = "".join(f"line {number}\n" for number in range(20))
    project.commit({"a": text, "b": "b\n", "[c]": "c\n"})
    project.git("mv", "a", "moved")
    project.git("mv", "b", "same")
    project.commit({"moved": text + "more\n", "[c]": "diff --git a\n"})
    whole = project.git("diff", "--stat=110", "-p", "HEAD~", "HEAD")
    assert patch_for_reading(project.root, "HEAD~", "HEAD") == whole
    assert patch_for_reading(project.root, "HEAD", "HEAD") == ""


def test_files_that_do_not_fit_are_counted(project):
    project.commit({f"{number}.txt": f"{number}\n" * 9 for number in range(600)} | {"z.py": "x\n"})
    patch = patch_for_reading(project.root, "HEAD~", "HEAD")
    assert "+++ b/z.py" in patch and "and 81 more files" in patch and len(patch) < 61_000


def test_only_markers_that_the_change_adds_count(project):
    old = project.commit({"guide.md": "<<<<<<< ours\n"})
    files = {
        "guide.md": "More\n<<<<<<< ours\n",
        "a": f"<<<<<<< {old}\n",
        "b": "x\r\n>>>>>>>\r\n",
        "c": "<" * 8,
    }
    new = project.commit(files)
    assert with_markers(project.root, old, new, list(files)) == ["a", "b"]
    assert left_unresolved(project.root, old, new) == ["a"]
