"""Path dependencies that lie beside the repository, such as `file:../library`."""

import os
import posixpath
import re
import stat
from pathlib import Path

from swarm.environments import files
from swarm.environments.context import Context

_UPWARD = re.compile(r"""(?<![\w./])(?:\./)?(\.\./[^"'\s,;#()\[\]{}]+)""")


def correct_paths(tree: Path, checkout: Path, manifest: str) -> bool:
    """Rewrite the paths that lead somewhere only from the work tree, and return whether there were any.

    A package manager writes one when it is given an absolute path. The gates would pass, since they run in a
    workspace too, and the landed change would not install.
    """
    file, folder = tree / manifest, posixpath.dirname(manifest)

    def corrected(found: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(folder, found[1]))
        if (
            not path.startswith("../../")
            or os.path.exists(checkout / path)
            or not os.path.exists(tree / path)
        ):
            return found[0]
        target = Path(os.path.normpath(tree / path))
        # A workspace has links only to what lies beside the checkout.
        return (
            os.path.relpath(target, checkout / folder) if checkout.parent in target.parents else str(target)
        )

    text = os.fsdecode(files.read(file)) if files.is_direct(file) else ""
    if has_changed := (new := _UPWARD.sub(corrected, text)) != text:
        files.write(file, os.fsencode(new), stat.S_IMODE(file.stat().st_mode))
    return has_changed


def link_neighbours(context: Context, manifests: list[str]) -> None:
    """Put a link beside the work tree for each neighbour of the checkout that the manifests name."""
    for manifest in manifests:
        text = files.read_text(context.tree / manifest)
        for relative in set(_UPWARD.findall(text)) if "../" in text else ():
            folder = posixpath.dirname(manifest)
            # pip reads a path from where it is run, which is above a `requirements` folder.
            folder = posixpath.dirname(folder) if posixpath.basename(folder) == "requirements" else folder
            parts = posixpath.normpath(posixpath.join(folder, relative)).split("/")
            if parts[0] != ".." or len(parts) < 2 or parts[1] in ("..", context.tree.name):
                continue
            theirs, link = context.checkout.parent / parts[1], context.tree.parent / parts[1]
            if theirs == context.checkout:  # the path leaves the repository and comes back by its name
                theirs = context.tree
            if theirs.exists() and os.path.realpath(link) != os.path.realpath(theirs):
                files.make_room(link)
                link.symlink_to(theirs)
