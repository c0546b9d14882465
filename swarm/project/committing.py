"""Committing the person's change, with a message in the project's own convention."""

import shutil
import tempfile
from pathlib import Path

from hive.errors import Refusal, require_text
from hive.git import git, try_git
from hive.session import Session
from hive.tool import Result, tool
from swarm.project.history import commits_in, require_head, tree_of
from swarm.workspace import commits

MAX_EXAMPLES = 15
MAX_PATCH = 40_000
USUAL_SUBJECT = 72  # characters, unless the project's own are longer
MAX_NAMED = 5


def _change(root: Path, head: str) -> tuple[str, bool]:
    """The tree to commit, and whether that is what is staged. If nothing is, it has all tracked edits."""
    if git(root, "ls-files", "--unmerged") or commits.resolve(root, "MERGE_HEAD"):
        raise Refusal("conflict", "A merge is under way. Finish it with `git commit`.")
    if (staged := git(root, "write-tree")) != tree_of(root, head):
        return staged, True
    with tempfile.TemporaryDirectory() as folder:
        index = git(root, "rev-parse", "--path-format=absolute", "--git-path", "index")
        on_copy = {"GIT_INDEX_FILE": shutil.copy2(index, f"{folder}/index")}
        git(root, "add", "--update", env=on_copy)
        if (edited := git(root, "write-tree", env=on_copy)) != staged:
            return edited, False
    raise Refusal("not_ready", "There is nothing to commit. Stage new files with `git add` first.")


def _refuse_secrets(session: Session, head: str, subject: str) -> None:
    from swarm.workspace.leaks import credentials_added, secrets_added
    from swarm.workspace.objects import git_in

    root = session.store.repo.root
    known = secrets_added(git_in(root), head, [subject], session.store.secrets)
    found = [f"adds {source} to {path}" for path, source in known.items()]
    if found := found or credentials_added(root, head, subject):
        step = "Take it out or, if it is meant, use `git commit`."
        raise Refusal("invalid", f"The change {found[0]}, so no model was shown it. {step}")


@tool("project commit", "people", slow=True, positional=("text",))
def project_commit(session: Session, text: str = "", dry_run: bool = False) -> Result:
    """Commit what is staged, or else all edits to tracked files, with a message in the project's convention.

    A model writes the message from the change and from recent messages. Your hooks and signing apply. A
    change that adds a secret is refused, and nothing is pushed.

    Args:
        text: Anything that the message should say, such as why.
        dry_run: Show the message, and commit nothing.

    Example:
        swarm project commit "Closes the leak that made uploads slow"
    """
    from swarm.project.side_runs import run_job
    from swarm.workspace.context import stand_in_identity
    from swarm.workspace.patches import patch_for_reading
    from swarm.workspace.subjects import candidates

    require_text("text", text, 5_000, blank=True)
    repo, root = session.store.repo, session.store.repo.root
    head, identity = require_head(root), stand_in_identity(repo)
    tree, is_staged = _change(root, head)
    subject = commits.commit_tree(root, tree, [head], "To be described\n", identity)
    _refuse_secrets(session, head, subject)

    recent = [each for each in commits_in(root, "-60", head) if "[bot]" not in each.author][:MAX_EXAMPLES]
    given = {
        "examples": "\n---\n".join(f"{each.subject}\n\n{each.body[:400]}".strip() for each in recent),
        "patch": session.store.secrets.mask(patch_for_reading(root, head, subject, MAX_PATCH)),
        "longest": max([USUAL_SUBJECT, *(len(each.subject) for each in recent)]),
    }
    values, cost = run_job(session, "commit", text.strip() or "Describe the change.", given, subject)
    written = values["message"]
    title = candidates([each.subject for each in recent], [], written["subject"], "")[0]
    message = f"{title}\n\n{written['body']}".strip()
    if not dry_run:
        if require_head(root) != head or _change(root, head) != (tree, is_staged):
            raise Refusal("conflict", "The change was edited while its message was written. Try again.")
        _commit(session, message, is_staged)
    untracked = git(
        root, "ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"
    )
    return {
        "commit": None if dry_run else require_head(root)[:10],
        "message": message,
        "files": len(commits.changed_files(root, head, subject)),
        "untracked": commits.readable(untracked).split("\0")[:-1][:MAX_NAMED],
        **cost,
    }


def _commit(session: Session, message: str, is_staged: bool) -> None:
    repo = session.store.repo
    saved = repo.state_dir / "COMMIT_MESSAGE"
    saved.write_text(f"{message}\n", encoding="utf-8")
    options = [] if is_staged else ["--all"]
    done = try_git(repo.root, "commit", *options, "--cleanup=whitespace", "--file", str(saved))
    if done.returncode:
        said = commits.readable(done.stdout + done.stderr).strip()[-1500:]
        step = f"Mend that, then run `{' '.join(['git commit', *options])} --edit --file {saved}`."
        raise Refusal("git", f"git refused the commit:\n{said}\n{step}")
