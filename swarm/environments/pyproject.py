"""What a Python project declares: its requirements, extras and groups, and whether installing builds."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hive.parsing import table
from swarm.environments.files import read_text
from swarm.environments.manifests import items, load, strings
from swarm.environments.venvs import normal_name

Choices = dict[str, list[str]]  # an extra or a group -> its requirements
_FOR_TESTS = ("dev", "test", "tests", "testing")
_VERSION_PLUGINS = re.compile(r"(?i)scm|vcs|versioningit")
_BUILD_PLUGINS = re.compile(r"(?i)cython|maturin|scikit.build|meson|pybind|cffi|rust|mypyc")
_BUILD_CODE = re.compile(r"ext_modules|cmdclass|cffi_modules|rust_extensions|\.write(_text)?\(")
_IMPORT = re.compile(r"^from [\w.]*\.(\w*) import .{0,200}(?:version|VERSION)", re.MULTILINE)
_VERSION = re.compile(r"(?<=\()\d++(?>, ?\d++)++(?=\))|(?<![\w.])v?\d[\w.+!-]*+")
_SPELLINGS = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "preview": "rc", "rev": "post", "r": "post"}


class Pyproject:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = load(folder / "pyproject.toml")
        self._project = table(self.data, "project")
        self._poetry = table(self.data, "tool", "poetry")

    @property
    def name(self) -> str:
        return str(self._project.get("name") or self._poetry.get("name") or "")

    @property
    def is_poetry(self) -> bool:
        return bool(self._poetry)

    @property
    def requirements(self) -> list[str]:
        return strings(self._project.get("dependencies"))

    @property
    def extras(self) -> Choices:
        declared = table(self._poetry, "extras") | table(self._project, "optional-dependencies")
        return {name: self._expand(strings(lines), declared, {name}) for name, lines in declared.items()}

    def _expand(self, requirements: list[str], extras: dict[str, Any], seen: set[str]) -> list[str]:
        """Replace each mention of the project's own extras, such as `app[a,b]`, with what they require."""
        expanded = []
        for line in requirements:
            own = re.fullmatch(r"\s*([\w.-]+)\s*\[(.*)\]\s*", line)
            if not own or normal_name(own[1]) != normal_name(self.name):
                expanded.append(line)
                continue
            names = sorted(set(own[2].replace(" ", "").split(",")) - seen)
            seen.update(names)  # extras that include one another would otherwise multiply
            for name in names:
                expanded += self._expand(strings(extras.get(name)), extras, seen)
        return expanded

    @property
    def groups(self) -> Choices:
        declared = table(self.data, "dependency-groups")
        extras = self.extras
        groups = {name: self._expand(self._group(name, set()), extras, set()) for name in declared}
        for name, group in table(self._poetry, "group").items():
            groups[name] = groups.get(name, []) + _poetry_requirements(table(group, "dependencies"))
        return groups

    def _group(self, name: str, seen: set[str]) -> list[str]:
        entries = table(self.data, "dependency-groups").get(name)
        if name in seen or not isinstance(entries, list):
            return []
        seen.add(name)
        included = (str(entry.get("include-group")) for entry in entries if isinstance(entry, dict))
        return strings(entries) + [r for other in included for r in self._group(other, seen)]

    @property
    def uv_members(self) -> list[str]:
        workspace = table(self.data, "tool", "uv", "workspace")
        return strings(workspace.get("members")) + [f"!{p}" for p in strings(workspace.get("exclude"))]

    @property
    def uv_conflicts(self) -> list[list[str]]:
        """Sets of `uv sync` options of which only one may be given."""
        conflicts = table(self.data, "tool", "uv").get("conflicts")
        return [
            [f"--{kind}={name}" for choice in items(rivals) for kind, name in table(choice).items()]
            for rivals in items(conflicts)
        ]

    def names_another_version(self, installed: str) -> bool:
        """Whether the version is read from a source file, which no longer holds the installed one."""
        if "version" not in strings(self._project.get("dynamic")):
            return False
        tool = table(self.data, "tool")
        dynamic = table(tool, "setuptools", "dynamic", "version")
        named = [table(tool, name, "version").get("path") for name in ("hatch", "pdm")]
        sources = [self.folder / name for name in strings([*named, dynamic.get("file")])]
        module = str(dynamic.get("attr", "")).rpartition(".")[0] or self.name.replace("-", "_")  # as in Flit
        stem = self.source_root / module.replace(".", "/")
        sources = sources or [stem / "__init__.py", Path(f"{stem}.py")]
        imported = [
            path.with_name(f"{name}.py") for path in sources for name in _IMPORT.findall(read_text(path))
        ]
        text = "\n".join(map(read_text, [*sources, *imported]))
        return bool(text.strip()) and _parts(installed) not in map(_parts, _VERSION.findall(text))

    @property
    def builds_files(self) -> bool:
        """Whether an editable install makes more than metadata, such as a version file or an extension."""
        return bool(
            self._builds_from_source
            or _VERSION_PLUGINS.search(self._build_requirements)
            or "scm_version" in read_text(self.folder / "setup.py")
            or table(self.data, "tool", "hatch", "build", "hooks")
        )

    @property
    def _builds_from_source(self) -> bool:
        """Whether it makes something that an edit can outdate, which a version from git's tags is not."""
        tool = table(self.data, "tool")
        hatch = table(tool, "hatch", "build")
        return bool(
            _BUILD_PLUGINS.search(self._build_requirements)
            or _BUILD_CODE.search(read_text(self.folder / "setup.py"))
            or table(hatch, "hooks").keys() - {"vcs"}
            or "force-include" in hatch
            or re.search("'(hooks|force-include)'", repr(table(hatch, "targets")))
            or "build" in self._poetry
            or "ext-modules" in table(tool, "setuptools")
            or "write_to" in table(tool, "pdm", "version")
            or (self.folder / "pdm_build.py").exists()
        )

    def builds_only_the_version(self, installed: str) -> bool:
        """Whether all that it builds is a version from git's tags, or the installed one from its source."""
        tool = table(self.data, "tool")
        # setuptools-scm may be there only to list the files.
        is_in_source = "path" in table(tool, "hatch", "version") or table(
            tool, "setuptools", "dynamic", "version"
        )
        is_outdated = is_in_source and self.names_another_version(installed)
        return self.builds_files and not self._builds_from_source and not is_outdated

    @property
    def _build_requirements(self) -> str:
        return " ".join(strings(table(self.data, "build-system").get("requires")))

    @property
    def version_files(self) -> list[str]:
        """Those that the build writes from git's tags."""
        scm = table(self.data, "tool", "setuptools_scm")
        vcs = table(self.data, "tool", "hatch", "build", "hooks", "vcs")
        return strings([scm.get("write_to"), scm.get("version_file"), vcs.get("version-file")])

    @property
    def source_root(self) -> Path:
        source = self.folder / "src"
        return source if source.is_dir() and not (source / "__init__.py").exists() else self.folder


def _parts(version: str) -> list[str]:
    """An install writes `1.02-beta` as `1.2b0`."""
    numbered = re.sub(r"(?<=[a-z])$", "0", version.lower().removeprefix("v"))
    parts = re.findall(r"\d+|[a-z]+", numbered)
    return [_SPELLINGS.get(part, part.lstrip("0")) for part in parts]


def _poetry_requirements(declared: dict[str, Any]) -> list[str]:
    """Names alone, with a mark on those that only some platforms need."""
    return [
        f"{name};" if isinstance(spec, list) or {"python", "markers", "platform"} & set(table(spec)) else name
        for name, spec in declared.items()
    ]


def required_names(requirements: Collection[str]) -> set[str]:
    """The names among them that every platform needs."""
    found = (re.match(r"\s*(\w[\w.-]*)\s*($|[\[(<>=!~@#])", line) for line in requirements if ";" not in line)
    return {normal_name(match[1]) for match in found if match}


def chosen(ours: Choices, theirs: Choices, installed: set[str] | None) -> list[str]:
    """The extras or groups to install: those that the user has, and those that the commit adds."""
    if installed is None:
        return [name for name in ours if name in _FOR_TESTS]
    return [
        name
        for name in ours
        if name not in theirs or ((needed := required_names(theirs[name])) and needed <= installed)
    ]
