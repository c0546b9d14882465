"""Commands are imported only when they are used, so a dependency that is too old could go unnoticed."""

import pkgutil
from importlib import import_module

from click.testing import CliRunner

from cli.tree import BRANCHES, root
from tests.cli.test_install import PACKAGES

NEED_AN_EXTRA = ("swarm.cluster.", "learning.memory.meaning")


def test_every_module_imports_and_every_branch_has_help():
    for package in PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if not module.name.startswith(NEED_AN_EXTRA):
                import_module(module.name)
    for name in BRANCHES:
        done = CliRunner().invoke(root, [name, "--help"], catch_exceptions=False)
        assert done.exit_code == 0 and "Usage:" in done.output, name
