"""The project's own shell scripts."""

import re
import shlex

from swarm.judge.discovery.steps import Call, Script, kind_of
from swarm.judge.discovery.tree import Tree, join

_OWN_FOLDER = re.compile(r"""\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)""")


def called(tree: Tree, argv: list[str], folder: str) -> Call | None:
    command, is_sourced = shlex.join(argv), argv[0] in ("source", ".")
    if is_given_to_shell := argv[0] in ("sh", "bash", "source", ".") and len(argv) > 1:
        options, argv = (argv[1], argv[2:]) if argv[1].startswith("-") and argv[2:] else ("", argv[1:])
        if options.endswith("c"):
            return Call("", [Script(argv[0], folder)])
    elif "/" not in argv[0]:
        return None
    path = join(folder, argv[0])
    has_shell_suffix = path.endswith((".sh", ".bash"))
    has_other_suffix = "." in path.rpartition("/")[2] and not has_shell_suffix
    is_shell = is_given_to_shell or has_shell_suffix
    if has_other_suffix and not is_given_to_shell:
        return None
    text = tree.text(path)
    if is_shell and not text and path in tree.unread:
        return Call.partly_read(command, folder)
    if is_sourced and has_other_suffix:
        return None  # A file such as `.env` stays a step of its own, since the checks after it need it.
    if not text or not (
        (is_shell and not is_sourced) or path.endswith("sh") or re.match(r"#!.*\b(ba|da|z)?sh\b", text)
    ):
        return None
    text = _OWN_FOLDER.sub(lambda _: shlex.quote(argv[0].rpartition("/")[0] or "."), text)
    name = path.rpartition("/")[2].partition(".")[0]
    kind = "lint" if name == "check" else kind_of(re.sub(r"^run[_-]?", "", name))
    return Call(name, [Script(text, folder, arguments=shlex.join(argv[1:]))], kind=kind)
