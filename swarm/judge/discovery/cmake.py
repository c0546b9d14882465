"""Building and testing a CMake project, with the options without which parts of it are not built."""

import re

from swarm.judge.discovery.tree import Tree, join

_HAS_TESTS = re.compile(r"(?i)enable_testing|include\s*\(\s*CTest")
_OPTION = re.compile(r'(?im)^[ \t]*option\s*\(\s*(\w+)\s+"[^"]*"\s*([^\s)]*)')
_OFF = ("", "OFF", "FALSE", "NO", "0")
_BUILDS_TESTS = re.compile(
    r"(?i)((?!NO_|SKIP_|DISABLE_)[a-z\d]+_)?((BUILD|ENABLE|WITH)_)?(UNIT_?)?TEST(S|ING)?"
)
# These need tools that only a CI job is sure to have.
_NEEDS_TOOLS = re.compile(r"(?i)COV|VALGRIND|SANITI|TIDY|CCACHE|DOC|CUDA|BENCH|FUZZ")
_SETTING = re.compile(r"-D ?(\w+)(?::BOOL)?=(\w*)")


def usual_command(tree: Tree, folder: str) -> str:
    text = tree.text(join(folder, "CMakeLists.txt"))
    if not _HAS_TESTS.search(text):
        return ""
    defaults = dict(_OPTION.findall(text))
    always_on = _always_on_in_ci(tree, set(defaults))
    switches = "".join(
        f" -D{name}=ON"
        for name, default in defaults.items()
        if default.upper() in _OFF and (name in always_on or _BUILDS_TESTS.fullmatch(name))
    )
    build = f"cmake -S . -B build{switches} && cmake --build build --parallel 4"
    return f"{build} && ctest --test-dir build --output-on-failure --no-tests=error"


def _always_on_in_ci(tree: Tree, options: set[str]) -> set[str]:
    """The options that are turned on wherever CI sets any. One that only some builds have is a variant."""
    text = "\n".join(map(tree.text, [*tree.files_in(".github/workflows"), ".gitlab-ci.yml"]))
    lines = (dict(_SETTING.findall(line)) for line in text.replace("\\\n", " ").splitlines())
    builds = [settings for settings in lines if options & settings.keys()]
    return {
        name
        for name in options
        if builds and not _NEEDS_TOOLS.search(name)
        if all(settings.get(name, "").upper() not in _OFF for settings in builds)
    }
