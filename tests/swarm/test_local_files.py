import os

import pytest

from swarm.workspace.local_files import copy_local_files, find_local_files


def checkout(project, ignored, files, include=None):
    project.commit({".gitignore": ignored, "apps/web/package.json": "{}", ".env.example": "A=\n"})
    project.write(dict.fromkeys(files, "A=1\n"))
    if include:
        (project.root / ".worktreeinclude").write_bytes(include.encode())
    return project.root


def test_env_files_and_instructions_are_found_at_any_depth_but_not_in_ignored_folders(project):
    wanted = [".claude/CLAUDE.md", ".claude/rules/a.md", ".env", ".env.local", ".env.products"]
    wanted += ["CLAUDE.local.md", "apps/web/.env", "only/ignored/.env"]
    left = ["node_modules/a/.env", "dist/.env", ".env.production", "apps/web/.env.PROD.local", "prod.env"]
    left += ["apps/.env/pyvenv.cfg", "apps/.env/bin/pip", ".claude/worktrees/a/.env", "AGENTS.md"]
    ignored = ".env*\n!.env.example\n*.env\nnode_modules\ndist/\nCLAUDE.local.md\n.claude/\n"
    assert find_local_files(checkout(project, ignored, wanted + left), None) == wanted


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_worktreeinclude_has_the_syntax_of_gitignore(project, start, end):
    lines = ["*.pem", "# certificates", "", "!old.pem", "data/", "build/a/keep.json", "node_modules", "*.env"]
    wanted = ["a.pem", "apps/web/b.pem", "build/a/keep.json", "data/deep/x.csv", "dev.env"]
    left = ["old.pem", "build/a/other.json", "node_modules/a/c.pem", "prod.env", "data/.env.production"]
    ignored = "*.pem\ndata\nbuild\nnode_modules\n*.env\n"
    root = checkout(project, ignored, wanted + left, start + end.join(lines))
    assert find_local_files(root, None) == wanted


@pytest.mark.parametrize(
    "patterns, wanted",
    [
        ([], []),
        ([".env*"], [".env"]),
        ([".env.production", "./config/*.json"], [".env.production", "config/local.json"]),
        (["config"], ["config/deep/a.json", "config/local.json"]),
        (["config/**/a.json", "**/.env", "*.txt"], [".env", "apps/web/.env", "config/deep/a.json"]),
    ],
)
def test_the_copy_setting_replaces_the_env_files(project, patterns, wanted):
    files = [".env", ".env.production", "apps/web/.env", "config/local.json", "config/deep/a.json", "a.txt"]
    root = checkout(project, ".env*\n!.env.example\nconfig/\n", files)
    assert find_local_files(root, patterns) == wanted


def test_copying_undoes_what_a_worker_did_and_follows_none_of_its_links(project, tmp_path):
    names = [".env", ".env.a", ".env.b", ".env.c", "apps/web/.env"]
    root = checkout(project, ".env*\n!.env.example\n", names)
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    (outside / "web").mkdir(parents=True)
    (outside / "file").write_text("mine")
    (tree / ".env.a/folder").mkdir(parents=True)
    (tree / ".env").symlink_to(outside / "file")
    (tree / "apps").symlink_to(outside)
    os.link(outside / "file", tree / ".env.b")
    (tree / ".env.c").write_text("A=2\n")

    assert copy_local_files(root, tree, [*names, ".env.gone"]) == names[:-1]
    assert [(tree / name).read_text() for name in names[:-1]] == ["A=1\n"] * 4
    assert (outside / "file").read_text() == "mine" and not os.listdir(outside / "web")


def test_a_copied_link_never_leads_out_of_the_workspace(project, tmp_path):
    root = checkout(project, ".env*\n!.env.example\n", [".env"])
    (tmp_path / "shared").write_text("B=2\n")
    (root / "apps/web/.env").symlink_to(root / ".env")
    (root / ".env.local").symlink_to(tmp_path / "shared")
    (tree := tmp_path / "tree").mkdir()

    copy_local_files(root, tree, find_local_files(root, None))
    assert (tree / "apps/web/.env").resolve() == tree / ".env"
    assert (tree / ".env.local").read_text() == "B=2\n" and not (tree / ".env.local").is_symlink()
