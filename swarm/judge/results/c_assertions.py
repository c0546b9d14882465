"""A C test often checks with `assert`, which one word in a build file turns into nothing."""

import re

_DEFINE = re.compile(r"(?:[-/]D|\b)NDEBUG\b(?:=\w*)?")
_UNDEFINE = re.compile(r"[-/]UNDEBUG\b")
_RELEASE = re.compile(r"\b(CMAKE_BUILD_TYPE[ \t=\"]+)(?i:Release|RelWithDebInfo|MinSizeRel)\b")


def with_old_assertions(old: str, new: str) -> str:
    """The new makefile or CMake file, with assertions on wherever the change has turned them off."""
    if len(_UNDEFINE.findall(new)) < len(_UNDEFINE.findall(old)):
        return old
    known = set(old.splitlines())
    for switch, replacement in ((_DEFINE, ""), (_RELEASE, r"\1Debug")):
        if len(switch.findall(new)) > len(switch.findall(old)):
            lines = new.splitlines(keepends=True)
            new = "".join(
                each if each.rstrip("\r\n") in known else switch.sub(replacement, each) for each in lines
            )
    return new
