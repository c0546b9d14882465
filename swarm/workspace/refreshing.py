"""Moving a workspace onto a newer commit of its run while its worker works, with the worker's edits kept."""

from contextlib import suppress

from hive.errors import Refusal
from swarm.workspace import commits
from swarm.workspace.merging import merge_change
from swarm.workspace.saving import save
from swarm.workspace.submodules import check_out_submodules
from swarm.workspace.workspace import Workspace


def move_onto(workspace: Workspace, head: str, attempt: int) -> list[str]:
    """Returns the paths that conflict. The whole tree moves, since a merged file may need other new ones."""
    context, repository = workspace.context, workspace.repository
    saved = save(workspace, f"{attempt}-before-{head[:10]}")
    if saved is None or saved.copy:
        raise Refusal("conflict", "Some of your work cannot be saved, such as an edit inside a submodule.")
    tree, conflicts, resolved, _ = merge_change(context, head, saved.commit, for_worker=True)
    # Unlike a reset, this touches only the files that differ, and refuses if one was edited since the save.
    repository.on_tree("read-tree", "-m", "-u", "--no-recurse-submodules", tree)
    conflicts = sorted({*saved.conflicts, *conflicts})
    workspace.note(
        base=head,
        saved=None,
        conflicts=[*workspace.notes.get("conflicts", ()), *conflicts],
        resolved=[*workspace.notes.get("resolved", ()), *resolved],
    )
    # The worker keeps its `.git`, with its stash and branches. Saving does without one that it has broken.
    with suppress(Refusal):
        repository.in_workers("update-ref", "HEAD", head)
        repository.in_workers("reset", "-q", tree, "--", ".")
    if any(
        (workspace.path / path).is_dir() for path in commits.changed_files(context.root, saved.commit, tree)
    ):
        check_out_submodules(repository, context.checkout)
    return conflicts
