"""Path dependencies that lie beside the repository, such as `file:../library`."""

import os
import posixpath
import re
from pathlib import Path

from swarm.environments import files
from swarm.environments.context import Context

_UPWARD = re.compile(r"""(?<![\w./])(?:\./)?(\.\./[^"'\s,;#()\[\]{}]+)""")


def misplaced_paths(tree: Path, checkout: Path, manifest: str) -> list[str]:
    """The paths in a manifest that lead somewhere from the work tree, and nowhere from the checkout.

    A package manager writes one when it is given an absolute path.
    """
    found = []
    for relative in sorted(set(_UPWARD.findall(files.read_text(tree / manifest)))):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(manifest), relative))
        if path.startswith("../../") and os.path.exists(tree / path) and not os.path.exists(checkout / path):
            found.append(relative)
    return found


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
